"""Programs that are unpacked into the cache, as installing their packages would start services."""

from pathlib import Path

from tools.project import HarnessError, progress
from tools.vm.files import cached, tool


def unpacked(*packages: str) -> Path:
    """The files of those packages that this release has, without their dependencies."""

    def fill(folder: Path) -> None:
        known = [name for name in packages if tool("apt-cache", "madison", name)]
        if not known:
            raise HarnessError(f'apt knows of no {packages[0]}. As root, run "apt-get update".')
        progress(f"fetching {', '.join(known)}")
        tool("apt-get", "download", *known, folder=folder)
        for package in folder.glob("*.deb"):
            tool("dpkg-deb", "--extract", package, folder)
            package.unlink()

    return cached(f"unpacked-{'+'.join(packages)}", fill)
