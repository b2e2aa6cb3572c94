"""A guest that is a real Debian system, with systemd and dpkg. Its changes last until QEMU ends."""

import platform
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools.project import HarnessError, build_dir, progress
from tools.vm.files import cached, tool
from tools.vm.images import Images, initramfs, ollama_disk, pack_disk, place
from tools.vm.kernel import stock_kernel

FILES = "/mnt"
"""Where the guest finds the files that it was given."""
# OpenBLAS is only recommended by vgpu-host, and is slow to unpack under emulation.
PACKAGES = ["systemd-sysv", "udev", "libopenblas0"]
DISK_SIZE = "2G"


def base_system() -> Path:
    """A folder with disk.ext4, and dpkg's list of what is on it. The release is this machine's."""
    system = platform.freedesktop_os_release()
    if system["ID"] != "debian":
        raise HarnessError("a Debian guest can be built only on Debian")
    release = system["VERSION_CODENAME"]

    def fill(folder: Path) -> None:
        progress(f"installing Debian {release} into a disk image")
        options = ["--variant=essential", f"--include={','.join(PACKAGES)}"]
        options += [f"--customize-hook=download /var/lib/dpkg/status {folder}/status"]
        tool("mmdebstrap", *options, release, folder / "tree")
        (folder / "tree/opt/ollama").mkdir()
        tool("mke2fs", "-q", "-t", "ext4", "-d", folder / "tree", folder / "disk.ext4", DISK_SIZE)
        shutil.rmtree(folder / "tree")

    return cached(f"debian-{release}", fill)


def fetch_dependencies(packages: Sequence[Path | str], folder: Path) -> None:
    """Downloads what apt would add to the base system for these package files and names."""
    (folder / "partial").mkdir(parents=True)
    options = [f"-oDir::State::status={base_system()}/status", f"-oDir::Cache={folder}"]
    options += [f"-oDir::Cache::archives={folder}", "-oDebug::NoLocking=1"]
    options += ["--download-only", "--no-install-recommends", "--yes"]
    tool("apt-get", *options, "install", *packages)


def debian_images(folder: Path, files: Mapping[str, Path], ollama: Path) -> Images:
    """files maps paths under FILES to files or trees. Ollama is under /opt/ollama."""
    kernel, tree = stock_kernel(), folder / "files"
    own = {
        "vm-relay": build_dir() / "tools/vm/guest/vm-relay",
        "vm-relay.service": Path(__file__).parent / "guest/vm-relay.service",
    }
    for name, source in {**own, **files}.items():
        place(source, tree / name)
    disks = [base_system() / "disk.ext4", ollama_disk(ollama)[0]]
    disks.append(pack_disk(tree, folder / "files.ext4"))
    return Images(kernel.image, initramfs(kernel, folder), disks, writable=True)
