"""Gives a guest one of conda's environments, without the libraries that vgpu replaces."""

import hashlib
import shutil
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from tools.project import progress
from tools.vm.files import cached, tool
from tools.vm.images import NVIDIA_LIBRARY, Images, build_images, pack_disk

PYTHON = "/opt/python/bin/python"
KERNEL_OPTIONS = "second_disk=/opt/python"
"""To boot these images with."""
# conda brings every other library itself.
GLIBC = ("libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "libutil.so.1")
SYSTEM_FOLDER = "/lib/x86_64-linux-gnu"


def environment_disk(prefix: Path) -> Path:
    stamps = [(stamp.name, stamp.stat().st_mtime_ns) for stamp in sorted(prefix.glob("*.done"))]

    def fill(folder: Path) -> None:
        progress(f"packing {prefix} into a disk image")
        tool("cp", "--archive", "--link", prefix, folder / "tree")
        shutil.rmtree(folder / "tree/include")
        for path in list((folder / "tree").rglob("lib*.so*")):
            if NVIDIA_LIBRARY.match(path.name):
                path.unlink()
        pack_disk(folder / "tree", folder / "disk.ext4")

    name = hashlib.sha256(repr((str(prefix), stamps)).encode()).hexdigest()[:16]
    return cached(f"python-{name}", fill) / "disk.ext4"


def images_with(prefix: Path, folder: Path, extras: Mapping[str, Path]) -> Images:
    """extras maps the guest's paths to more files or trees."""
    glibc = {f"/usr/lib/{name}": Path(SYSTEM_FOLDER, name) for name in GLIBC}
    images = build_images(folder, {**glibc, **extras})
    return replace(images, disks=[*images.disks, environment_disk(prefix)])
