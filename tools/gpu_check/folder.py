"""Lays out the folder: vgpu, the programs that check it, and the script that runs them."""

import shutil
from collections.abc import Iterable
from pathlib import Path

from tools import catalogue, pytorch
from tools.gpu_check import libraries
from tools.project import NVIDIAS_TABLES, ROOT, HarnessError, cache_dir

MIB = 1 << 20
SIZE_LIMIT = 60 * MIB
PROGRAMS = ("cubins", "occupant", "forget_memory")


def copy_programs(programs: Iterable[Path], folder: Path) -> None:
    folder.mkdir()
    for program in programs:
        if not program.exists():
            raise HarnessError(f'{program} has not been built. Run "make".')
        shutil.copy(program, folder)


def copy_script(folder: Path) -> None:
    shutil.copytree(ROOT / "scripts/gpu-check", folder / "parts")
    (folder / "parts/run.sh").rename(folder / "run")
    shutil.copy(pytorch.PROGRAMS / "workloads.py", folder / "parts")
    lines = [" ".join([each.title, *each.sonames]) + "\n" for each in catalogue.described()]
    (folder / "parts/libraries.txt").write_text("".join(lines))


def pack(build: Path, folder: Path) -> None:
    """All but ggml."""
    tests = list(filter(libraries.is_elf, build.glob("tests/api/api_*")))
    if not tests:
        raise HarnessError(f'there are no API tests in {build}. Run "make".')
    # The baselines make no CUDA call, and need a network.
    benchmarks = set(build.glob("bench/bench_*")) - {build / "bench/bench_baselines"}
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(build / "lib/vgpu", folder / "lib/vgpu", symlinks=True)
    (folder / NVIDIAS_TABLES).unlink()
    copy_programs([build / "bin/vgpu", build / "bin/vgpud"], folder / "bin")
    copy_programs(tests, folder / "tests")
    copy_programs([*benchmarks, build / "bench/steady_load"], folder / "bench")
    copy_programs([build / "tests/gpu_check" / name for name in PROGRAMS], folder / "programs")
    binaries = libraries.binaries_in(folder)
    libraries.strip(binaries)

    shutil.copy(cache_dir() / "cuda13/nvidia/cu13/lib/libcudart.so.13", folder / "lib")
    daemon = folder / "bin/vgpud"
    (server,) = (name for name in libraries.needed(daemon) if name.startswith("libmicrohttpd"))
    libraries.write_without_network(daemon, "MHD_", folder / "lib" / server)
    for binary in binaries:
        libraries.bundle(binary, folder)
    for library in catalogue.described():
        libraries.write_newest_on_older(library, build / "lib/vgpu/guest", folder / "lib")
    copy_script(folder)


def require_size(folder: Path, limit: int = SIZE_LIMIT) -> int:
    """Returns the folder's size in bytes, and removes one that is too large."""
    sizes = {path: path.lstat().st_size for path in folder.rglob("*")}
    size = sum(sizes.values())
    if size >= limit:
        shutil.rmtree(folder)
        raise HarnessError(
            f"the folder takes {size / MIB:.1f} MiB, and must stay under {limit / MIB:g} MiB. "
            f"Its largest file is {max(sizes, key=sizes.__getitem__).name}."
        )
    return size
