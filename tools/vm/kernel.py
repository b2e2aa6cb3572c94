"""The distribution's stock kernel, unpacked into the cache and never installed on this machine."""

import platform
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from tools.project import ROOT, HarnessError, progress
from tools.vm.files import cached, tool

# Debian's, then Ubuntu's.
FLAVOURS = ("cloud-amd64", "generic")
# A kernel's own files, without its firmware, its compiler or the drivers for real hardware.
PARTS = re.compile(r"linux-(?:[a-z]+-[\d.]+-)?(image|binary|base|modules|headers|kbuild)-\d")


@dataclass(frozen=True)
class Kernel:
    tree: Path
    release: str

    @property
    def image(self) -> Path:
        return self.tree / f"boot/vmlinuz-{self.release}"

    @property
    def headers(self) -> Path:
        return self.tree / f"usr/src/linux-headers-{self.release}"

    @property
    def busybox(self) -> Path:
        return self.tree / "usr/bin/busybox"

    def module_files(self, names: list[str]) -> list[Path]:
        """The files of these modules and of all that they need. Built-in ones have none."""
        options = ["--dirname", str(self.tree), "--set-version", self.release, "--config=/dev/null"]
        listing = tool("modprobe", *options, "--show-depends", "--all", *names)
        return sorted(set(map(Path, re.findall(r"^insmod (.*?) *$", listing, re.MULTILINE))))

    def build_module(self, folder: Path) -> Path:
        """Builds vgpu's guest module from a copy of its source in folder."""
        shutil.copytree(ROOT / "src/kmod", folder, dirs_exist_ok=True)
        # Type information is of no use here, and would need pahole.
        tool("make", "-C", self.headers, f"M={folder}", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
        return folder / "vgpu_guest.ko"


def parts_of(package: str) -> set[str]:
    needed = re.findall(r"Depends: (\S+)", tool("apt-cache", "depends", package))
    direct = set(filter(PARTS.match, needed))
    return direct.union(*map(parts_of, direct))


def kernel_packages() -> list[str]:
    for flavour in FLAVOURS:
        if tool("apt-cache", "madison", f"linux-image-{flavour}"):
            return sorted(parts_of(f"linux-image-{flavour}") | parts_of(f"linux-headers-{flavour}"))
    raise HarnessError('apt knows of no stock kernel. As root, run "apt-get update".')


def release_in(tree: Path) -> str:
    return next(tree.glob("boot/vmlinuz-*")).name.removeprefix("vmlinuz-")


def unpack(tree: Path) -> None:
    packages = [*kernel_packages(), "busybox-static"]
    progress(f"fetching {', '.join(packages)}")
    # Packages differ in which of the two they use.
    for name in ("bin", "lib"):
        (tree / "usr" / name).mkdir(parents=True)
        (tree / name).symlink_to(f"usr/{name}")
    try:
        tool("apt-get", "download", *packages, folder=tree)
    except HarnessError as error:
        raise HarnessError(f'{error}\nAs root, run "apt-get update", and try again.') from error
    for package in tree.glob("*.deb"):
        archive = package.with_suffix(".tar")
        tool("sh", "-c", 'dpkg-deb --fsys-tarfile "$0" >"$1"', package, archive)
        tool("tar", "--keep-directory-symlink", "--no-same-owner", "-xf", archive, "-C", tree)
        package.unlink()
        archive.unlink()
    tool("depmod", "--basedir", tree, release_in(tree))


def relocate(headers: Path) -> None:
    """Debian's top makefile names the common headers by the path that they are installed at."""
    makefile = headers / "Makefile"
    if not makefile.is_symlink():
        here = "$(dir $(lastword $(MAKEFILE_LIST)))../"
        makefile.write_text(makefile.read_text().replace("include /usr/src/", f"include {here}"))


def stock_kernel() -> Kernel:
    """Stays at the version first fetched, until its folder is removed."""
    if platform.machine() != "x86_64" or not shutil.which("apt-get"):
        raise HarnessError("the VM harness needs Debian or Ubuntu on x86-64")

    def prepare(tree: Path) -> None:
        unpack(tree)
        relocate(Kernel(tree, release_in(tree)).headers)

    system = platform.freedesktop_os_release()
    tree = cached(f"kernel-{system['ID']}-{system.get('VERSION_ID', 'rolling')}", prepare)
    return Kernel(tree, release_in(tree))
