"""The distribution's promtool. It is unpacked into the cache, as its package starts a server."""

import tempfile
from pathlib import Path

from tools.project import HarnessError, cache_entry, progress
from tools.vm.files import tool

# Newer releases give it a package of its own.
PACKAGES = ("promtool", "prometheus")


def fetch(destination: Path) -> None:
    package = next((name for name in PACKAGES if tool("apt-cache", "madison", name)), None)
    if package is None:
        raise HarnessError('apt knows of no promtool. As root, run "apt-get update".')
    progress(f"unpacking promtool from the package {package} into {destination}")
    with tempfile.TemporaryDirectory(dir=destination.parent) as name:
        folder = Path(name)
        tool("apt-get", "download", package, folder=folder)
        tool("dpkg-deb", "--extract", next(folder.glob("*.deb")), folder / "tree")
        (folder / "tree/usr/bin/promtool").rename(destination)


def find_promtool() -> Path:
    with cache_entry("promtool") as program:
        if not program.exists():
            fetch(program)
    return program
