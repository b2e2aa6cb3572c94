"""Builds a guest's initramfs and its read-only disks, with no need for root."""

import contextlib
import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from tools import catalogue
from tools.project import HarnessError, build_dir, progress
from tools.vm.files import cached, tool
from tools.vm.kernel import Kernel, stock_kernel

USER = 1000
MODULE = "/opt/vgpu/vgpu_guest.ko"

BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "ext4"]
# Of vsock, the guest has its own loopback and no transport that leads out of it.
LATER_MODULES = ["vsock_loopback"]
UNPACKERS = {".xz": "unxz", ".zst": "unzstd"}
LOADER = Path("/lib64/ld-linux-x86-64.so.2")
OPENED_AT_RUN_TIME = [Path("/usr/lib/x86_64-linux-gnu/libopenblas.so.0")]
NVIDIA_LIBRARY = re.compile("|".join(["libcuda", "libnvidia", *catalogue.stems()]))
ETC = {
    "passwd": f"root:x:0:0::/tmp:/bin/sh\nuser:x:{USER}:{USER}::/tmp:/bin/sh\n",
    "group": f"root:x:0:\nuser:x:{USER}:\n",
    "hosts": "127.0.0.1 localhost\n",
}


@dataclass(frozen=True)
class Images:
    kernel: Path
    initramfs: Path
    disks: list[Path]
    writable: bool = False
    """Whether the guest may write to its first disk. The file itself never changes."""


def place(source: Path, target: Path) -> None:
    """Puts a file or a tree at target, readable by the guest's every user."""
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        target.mkdir(exist_ok=True)
        for entry in source.iterdir():
            if entry.is_symlink() and entry.resolve().is_relative_to(source.resolve()):
                (target / entry.name).symlink_to(os.path.relpath(entry.resolve(), source.resolve()))
            else:
                place(entry, target / entry.name)
        return
    mode = source.stat().st_mode & 0o777
    if mode in (0o644, 0o755):
        with contextlib.suppress(OSError):
            return os.link(source.resolve(), target)
    shutil.copyfile(source, target)
    target.chmod(0o755 if mode & 0o100 else 0o644)


def files_in(*trees: Path) -> Iterator[Path]:
    for tree in trees:
        for path in sorted(tree.rglob("*")) if tree.is_dir() else [tree]:
            if path.is_file() and not path.is_symlink():
                yield path


def libraries_of(files: Iterable[Path]) -> dict[str, Path]:
    """What the programs and libraries among files load, by name, apart from NVIDIA's."""
    found: dict[str, str] = {}
    for file in files:
        with file.open("rb") as content:
            if content.read(4) != b"\x7fELF":
                continue
        # It fails on what is not dynamically linked.
        with contextlib.suppress(HarnessError):
            found |= dict(re.findall(r"(\S+) => (/.*) \(0x", tool("ldd", file)))
    return {name: Path(path) for name, path in found.items() if not NVIDIA_LIBRARY.match(name)}


def add_shell_and_modules(tree: Path, kernel: Kernel, modules: list[str]) -> None:
    place(kernel.busybox, tree / "bin/busybox")
    for applet in set(tool(kernel.busybox, "--list").split()) - {"busybox"}:
        (tree / "bin" / applet).symlink_to("busybox")
    folder = Path("lib/modules", kernel.release)
    place(kernel.tree / folder / "modules.builtin", tree / folder / "modules.builtin")
    for file in kernel.module_files(modules):
        shutil.copy(file, tree / folder)
        if unpacker := UNPACKERS.get(file.suffix):
            tool(unpacker, tree / folder / file.name)
            (tree / folder / file.name).unlink(missing_ok=True)
    tool(kernel.busybox, "depmod", "-b", tree, kernel.release)


def make_folders(tree: Path, names: str) -> None:
    for name in names.split():
        (tree / name).mkdir(parents=True, exist_ok=True)


def pack_disk(tree: Path, image: Path) -> Path:
    """Turns tree into an ext4 image, and removes it."""
    entries = list(tree.rglob("*"))
    for entry in entries:
        if entry.is_dir() and not entry.is_symlink():
            entry.chmod(0o755)
    mebibytes = (sum(entry.lstat().st_size + 4096 for entry in entries) * 11 // 10 >> 20) + 16
    image.unlink(missing_ok=True)
    options = ["-q", "-t", "ext4", "-b", "4096", "-O", "^has_journal", "-N", str(len(entries) + 64)]
    tool("mke2fs", *options, "-d", tree, image, f"{mebibytes}M")
    shutil.rmtree(tree)
    return image


def initramfs(kernel: Kernel, folder: Path) -> Path:
    tree, archive = folder / "initramfs", folder / "initramfs.cpio"
    add_shell_and_modules(tree, kernel, BOOT_MODULES)
    make_folders(tree, "dev proc root sys")
    place(Path(__file__).parent / "guest/init.sh", tree / "init")
    tool("sh", "-c", 'find . | bin/busybox cpio -o -H newc -R 0:0 >"$0"', archive, folder=tree)
    shutil.rmtree(tree)
    return archive


def ollama_disk(ollama: Path) -> tuple[Path, dict[str, Path]]:
    """All of Ollama, NVIDIA's bundled libraries included; and the system libraries it needs."""
    program = ollama.resolve()
    prefix = program.parent.parent
    files = list(files_in(program, prefix / "lib/ollama"))
    libraries = libraries_of(files)
    own = {name: path for name, path in libraries.items() if path.is_relative_to(prefix)}
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files]

    def fill(folder: Path) -> None:
        progress(f"packing {prefix} into a disk image")
        place(program, folder / "tree/bin/ollama")
        place(prefix / "lib/ollama", folder / "tree/lib/ollama")
        for name, path in own.items():
            place(path, folder / "tree/lib" / name)
        pack_disk(folder / "tree", folder / "disk.ext4")

    folder = cached(f"ollama-{hashlib.sha256(repr(stamps).encode()).hexdigest()[:16]}", fill)
    return folder / "disk.ext4", libraries


def root_disk(
    kernel: Kernel, folder: Path, contents: Mapping[str, Path], libraries: Mapping[str, Path]
) -> Path:
    tree = folder / "root"
    add_shell_and_modules(tree, kernel, LATER_MODULES)
    make_folders(tree, "dev etc opt/ollama opt/python proc run sys tmp")
    for name, text in ETC.items():
        (tree / "etc" / name).write_text(text)
        (tree / "etc" / name).chmod(0o644)
    for name, source in contents.items():
        if not source.exists():
            raise HarnessError(f'{source} is missing. Run "make".')
        place(source, tree / name.lstrip("/"))

    needed = {path.name: path for path in OPENED_AT_RUN_TIME} | dict(libraries)
    needed |= libraries_of(files_in(*contents.values(), *(p.resolve() for p in OPENED_AT_RUN_TIME)))
    for name, path in needed.items():
        if not path.is_relative_to(build_dir()):
            place(path, tree / "lib/x86_64-linux-gnu" / name)
    place(LOADER, tree / LOADER.relative_to("/"))
    return pack_disk(tree, folder / "root.ext4")


def build_images(
    folder: Path,
    extras: Mapping[str, Path] | None = None,
    ollama: Path | None = None,
    module: bool = False,
) -> Images:
    """Makes, in folder, a guest with vgpu's build under /opt/vgpu.

    extras maps the guest's paths to more files or trees. With module, MODULE is there to load.
    """
    kernel = stock_kernel()
    folder = folder.absolute()
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    contents = {
        "/opt/vgpu/bin": build_dir() / "bin",
        "/opt/vgpu/lib": build_dir() / "lib",
        "/usr/local/bin/vm-relay": build_dir() / "tools/vm/guest/vm-relay",
        **(extras or {}),
    }
    if module:
        contents[MODULE] = kernel.build_module(folder / "module")
    second_disk, libraries = ollama_disk(ollama) if ollama else (None, {})
    disks = [root_disk(kernel, folder, contents, libraries), second_disk]
    return Images(kernel.image, initramfs(kernel, folder), list(filter(None, disks)))
