"""What the packed programs need from the loader: copies of libraries, and a few small ones."""

import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping
from pathlib import Path

from tools import catalogue
from tools.project import HarnessError

# glibc must be the host's own, and NVIDIA's libraries are what the check is about.
FROM_THE_HOST = re.compile(
    rf"(ld-linux.*|lib(c|m|dl|rt|pthread|mvec|cuda|nvidia-ml)|{'|'.join(catalogue.stems())})\.so"
)


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def binaries_in(folder: Path) -> list[Path]:
    return [path for path in folder.rglob("*") if is_elf(path)]


def needed(binary: Path) -> set[str]:
    dynamic = subprocess.check_output(["readelf", "--dynamic", binary], text=True)
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic))


def symbols(binary: Path, which: str, prefix: str) -> set[str]:
    """The "defined" or "undefined" ones that start with the prefix, without their versions."""
    listing = subprocess.check_output(["nm", "--dynamic", f"--{which}-only", binary], text=True)
    return set(re.findall(rf" ({prefix}\w+)", listing))


def strip(binaries: Iterable[Path]) -> None:
    subprocess.run(["strip", "--strip-unneeded", *binaries], check=True)


def bundle(binary: Path, folder: Path) -> None:
    """Copies what binary needs, directly or not, unless the folder or the host has it."""
    listing = subprocess.check_output(["ldd", binary], text=True)
    found = dict(re.findall(r"(\S+) => (/.*) \(0x", listing))
    for name in needed(binary):
        copy = folder / "lib" / name
        if FROM_THE_HOST.match(name) or copy.exists():
            continue
        if name not in found:
            raise HarnessError(f'{binary.name} needs {name}, which is not installed. Run "make".')
        if not Path(found[name]).resolve().is_relative_to(folder.resolve()):
            shutil.copy(found[name], copy)
            bundle(Path(found[name]), folder)


def compile_library(target: Path, source: str, *options: str | Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    command = ["cc", "-shared", "-fPIC", "-s", "-o", str(target), f"-Wl,-soname,{target.name}"]
    command += ["-x", "c", "-", "-x", "none", *map(str, options)]
    subprocess.run(command, input=source, text=True, check=True)


def write_aliases(target: Path, aliases: Mapping[str, str], onto: Path) -> None:
    """Each alias resolves to its function in the other library, which may lack some of them."""
    source = "".join(
        f"void {name}(void) __attribute__((weak));\n"
        f"static void (*find_{name}(void))(void) {{ return {name}; }}\n"
        f'void {alias}(void) __attribute__((ifunc("find_{name}")));\n'
        for alias, name in aliases.items()
    )
    compile_library(target, source, "-Wl,--default-symver,--no-as-needed", onto)


def write_newest_on_older(library: catalogue.Library, guest: Path, folder: Path) -> None:
    """Their functions are the same, but each symbol's version is the name of its library.

    It takes two steps, because a library cannot both define a name and import it."""
    newest, *others = library.sonames
    for older in others:
        names = sorted(symbols(guest / older, "defined", library.prefix))
        renamed = folder / f"on-{older}" / f"renamed-{older}"
        write_aliases(renamed, {f"old_{name}": name for name in names}, guest / older)
        write_aliases(renamed.with_name(newest), {name: f"old_{name}" for name in names}, renamed)


def write_without_network(program: Path, prefix: str, target: Path) -> None:
    """In place of an HTTP library that no check uses, and that would bring many more with it."""
    source = "#include <err.h>\n" + "".join(
        f'void {name}(void) {{ errx(1, "this copy cannot use HTTP"); }}\n'
        for name in sorted(symbols(program, "undefined", prefix))
    )
    compile_library(target, source)
