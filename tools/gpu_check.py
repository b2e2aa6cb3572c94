"""Packs vgpu with its API tests and benchmarks, to run by itself on a host with an NVIDIA GPU."""

import re
import shutil
import subprocess
from pathlib import Path

from tools.project import ROOT, HarnessError, build_dir, cache_dir, run_main

MIB = 1 << 20
SIZE_LIMIT = 60 * MIB
# glibc must be the host's own, and NVIDIA's libraries are what the check is about.
FROM_THE_HOST = re.compile(
    r"(ld-linux.*|lib(c|m|dl|rt|pthread|mvec|cuda|cublas|cublasLt|nvidia-ml))\.so"
)


def is_elf(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def needed(binary: Path) -> set[str]:
    dynamic = subprocess.check_output(["readelf", "--dynamic", binary], text=True)
    return set(re.findall(r"\(NEEDED\).*\[(.+)\]", dynamic))


def bundle_libraries(binary: Path, folder: Path) -> None:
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
            bundle_libraries(Path(found[name]), folder)


def size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*"))


def pack(build: Path, folder: Path, limit: int = SIZE_LIMIT) -> int:
    """Returns the folder's size in bytes."""
    tests = [path for path in build.glob("tests/api/api_*") if is_elf(path)]
    if not tests:
        raise HarnessError(f'there are no API tests in {build}. Run "make".')
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("bin", "lib/vgpu"):
        shutil.copytree(build / part, folder / part, symlinks=True)
    (folder / "tests").mkdir()
    for test in tests:
        shutil.copy(test, folder / "tests")
    (folder / "bench").mkdir()
    for benchmark in filter(is_elf, build.glob("bench/bench_*")):
        shutil.copy(benchmark, folder / "bench")
    binaries = [path for path in folder.rglob("*") if is_elf(path)]
    subprocess.run(["strip", "--strip-unneeded", *binaries], check=True)

    shutil.copy(cache_dir() / "cuda13/nvidia/cu13/lib/libcudart.so.13", folder / "lib")
    for binary in binaries:
        bundle_libraries(binary, folder)
    shutil.copy(ROOT / "scripts/gpu-check.sh", folder / "run")

    size = size_of(folder)
    if size >= limit:
        largest = max(folder.rglob("*"), key=lambda path: path.lstat().st_size)
        shutil.rmtree(folder)
        raise HarnessError(
            f"the folder takes {size / MIB:.1f} MiB, and must stay under {limit / MIB:g} MiB. "
            f"Its largest file is {largest.name}."
        )
    return size


def main() -> int:
    folder = build_dir() / "gpu-check"
    size = pack(build_dir(), folder)
    print(f"{folder} is ready ({size / MIB:.1f} MiB). Copy it to the GPU host, and start ./run.")
    return 0


if __name__ == "__main__":
    run_main("gpu-check", main)
