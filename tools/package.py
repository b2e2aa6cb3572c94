"""Divides the installed tree into two Debian packages and a guest's tarball."""

import email.utils
import gzip
import hashlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tools import catalogue
from tools.project import NVIDIAS_TABLES, ROOT, HarnessError, build_dir, run_main
from tools.vm.files import tool

TEMPLATES = ROOT / "packaging/debian"
MAINTAINER = "vgpu maintainers <maintainers@vgpu.invalid>"
HOST_ONLY = [
    "bin/vgpud",
    "lib/vgpu/host",
    "lib/systemd/system/vgpud.service",
    "share/man/man8",
    "share/bash-completion/completions/vgpud",
]
GUEST_ONLY = ["lib/systemd/system/vgpu-agent.service", "src"]
SHARED_FILES = [
    "/usr/bin/vgpu",
    "/usr/share/man/man1/vgpu.1.gz",
    "/usr/share/bash-completion/completions/vgpu",
]


@dataclass(frozen=True)
class Package:
    name: str
    unit: str
    left_out: list[str]
    tree: str
    """Where bin/ and lib/vgpu/ go. The host has a place of its own, so both can be installed."""


GUEST = Package("vgpu-guest", "vgpu-agent.service", HOST_ONLY, "usr")
HOST = Package("vgpu-host", "vgpud.service", GUEST_ONLY, "usr/lib/vgpu-host")


def files_in(tree: Path) -> Iterator[Path]:
    return (path for path in sorted(tree.rglob("*")) if path.is_file() and not path.is_symlink())


def binaries_in(tree: Path) -> list[Path]:
    return [file for file in files_in(tree) if file.read_bytes().startswith(b"\x7fELF")]


def copy_part(installed: Path, target: Path, left_out: list[str]) -> None:
    def ignored(folder: str, names: list[str]) -> list[str]:
        return [n for n in names if str(Path(folder, n).relative_to(installed)) in left_out]

    shutil.copytree(installed, target, symlinks=True, ignore=ignored)


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def write_compressed(file: Path, content: bytes) -> None:
    file.with_name(f"{file.name}.gz").write_bytes(gzip.compress(content, mtime=0))


def place_programs(package: Package, root: Path) -> None:
    usr, tree = root / "usr", root / package.tree
    if tree == usr:
        return
    move(usr / "lib/vgpu", tree / "lib/vgpu")
    for program in sorted((usr / "bin").iterdir()):
        move(program, tree / "bin" / program.name)
        program.symlink_to(os.path.relpath(tree / "bin" / program.name, program.parent))


def place_unit(package: Package, root: Path) -> None:
    """A bare program's name would let a copy in /usr/local win."""
    unit = root / "usr/lib/systemd/system" / package.unit
    text = re.sub(r"(?m)^(Exec\w+=-?)(vgpu)", rf"\1/{package.tree}/bin/\2", unit.read_text())
    unit.write_text(text)


def changelog(package: Package, version: str) -> str:
    date = email.utils.formatdate(int(os.environ.get("SOURCE_DATE_EPOCH", time.time())))
    heading = f"{package.name} ({version}) unstable; urgency=medium"
    return f"{heading}\n\n  * vgpu {version}.\n\n -- {MAINTAINER}  {date}\n"


def place_documents(package: Package, root: Path, version: str) -> None:
    documents = root / "usr/share/doc" / package.name
    move(root / "usr/share/doc/vgpu", documents)
    (documents / "LICENSE").unlink()
    shutil.copyfile(TEMPLATES / "copyright", documents / "copyright")
    write_compressed(documents / "changelog", changelog(package, version).encode())
    for page in list(files_in(root / "usr/share/man")):
        write_compressed(page, page.read_bytes())
        page.unlink()


def needed_libraries(root: Path) -> str:
    """The packages of the libraries that the binaries link, as a Depends field has them."""
    (root.parent / "debian").mkdir(exist_ok=True)
    (root.parent / "debian/control").touch()
    # vgpu's own libcuda is no package's, and must not be taken for NVIDIA's.
    own = [f"-l{folder}" for folder in root.rglob("guest")]
    command = ["dpkg-shlibdeps", "-O", "--ignore-missing-info", f"-S{root}", *own]
    return tool(*command, *binaries_in(root), folder=root.parent).partition("=")[2].strip()


def write_control(package: Package, root: Path, version: str) -> None:
    files = list(files_in(root))
    values = {
        "VERSION": version,
        "MAINTAINER": MAINTAINER,
        "SIZE": str(sum(file.stat().st_size // 1024 + 1 for file in files)),
        "LIBRARIES": needed_libraries(root),
        "NVIDIAS": ", ".join(catalogue.packages("apt")),
        "UNIT": package.unit,
        "TREE": f"/{package.tree}",
        "SHARED_FILES": " ".join(SHARED_FILES),
    }
    control = root / "DEBIAN"
    control.mkdir()
    # A package's own script runs after the common one of that name.
    for template in [*TEMPLATES.glob("*.sh"), *(TEMPLATES / package.name).iterdir()]:
        text = re.sub(r"@([A-Z_]+)@", lambda name: values[name[1]], template.read_text())
        file = control / template.stem
        if file.exists():
            text = file.read_text() + text.removeprefix("#!/bin/sh\nset -e")
        file.write_text(text)
        file.chmod(0o755 if template.suffix == ".sh" else 0o644)
    sums = [f"{hashlib.md5(f.read_bytes()).hexdigest()}  {f.relative_to(root)}\n" for f in files]
    (control / "md5sums").write_text("".join(sums))


def pack_debian(package: Package, installed: Path, version: str, output: Path) -> Path:
    root = installed.with_name(package.name)
    copy_part(installed, root / "usr", package.left_out)
    place_programs(package, root)
    place_unit(package, root)
    place_documents(package, root, version)
    write_control(package, root, version)
    file = output / f"{package.name}_{version}_amd64.deb"
    tool("dpkg-deb", "--root-owner-group", "-Zxz", "-z1", "--build", root, file)
    return file


def pack_tarball(installed: Path, version: str, output: Path) -> Path:
    name = f"vgpu-guest-{version}-x86_64"
    copy_part(installed, installed.with_name(name), HOST_ONLY)
    # Several tests may be packing at once.
    tool("flock", build_dir(), "cmake", "--build", build_dir(), "--target", "vgpu-portable")
    tool("strip", "-o", installed.with_name(name) / "bin/vgpu", build_dir() / "vgpu-portable")
    file = output / f"{name}.tar.gz"
    tool("tar", "--owner=0", "--group=0", "--sort=name", "-czf", file, "-C", installed.parent, name)
    return file


def pack(output: Path) -> list[Path]:
    """Makes the guest's package, the host's and the tarball in the output folder."""
    if not shutil.which("dpkg-shlibdeps"):
        raise HarnessError('packages are made on Debian or Ubuntu. Elsewhere, use "make install".')
    output.mkdir(parents=True, exist_ok=True)
    mask = os.umask(0o022)
    try:
        with tempfile.TemporaryDirectory(prefix="vgpu-package-") as scratch:
            installed = Path(scratch, "installed")
            tool("env", "-u", "DESTDIR", "cmake", "--install", build_dir(), "--prefix", installed)
            (installed / NVIDIAS_TABLES).unlink()
            tool("strip", "--strip-unneeded", "--remove-section=.comment", *binaries_in(installed))
            version = tool(installed / "bin/vgpu", "--version").split()[1]
            debs = [pack_debian(package, installed, version, output) for package in (GUEST, HOST)]
            return [*debs, pack_tarball(installed, version, output)]
    finally:
        os.umask(mask)


def main() -> int:
    print(*pack(build_dir() / "packages"), sep="\n")
    return 0


if __name__ == "__main__":
    run_main("make package", main)
