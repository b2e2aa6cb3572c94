"""Programs that are unpacked into the cache, as installing their packages would start services."""

from pathlib import Path

from tools.project import progress
from tools.vm.files import cached, tool


def unpacked(*packages: str) -> Path:
    """A folder with the packages' files, and none of their dependencies."""

    def fill(folder: Path) -> None:
        progress(f"fetching {', '.join(packages)}")
        tool("apt-get", "download", *packages, folder=folder)
        for package in folder.glob("*.deb"):
            tool("dpkg-deb", "--extract", package, folder)
            package.unlink()

    return cached(f"unpacked-{packages[0]}", fill)
