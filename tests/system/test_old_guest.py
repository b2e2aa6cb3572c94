"""The guest libraries run on an old system."""

import os
import subprocess

from tools import catalogue
from tools.project import ROOT, build_dir, cache_dir


def test_a_program_runs_on_glibc_2_28(from_conda, server, tmp_path):
    prefix = from_conda("glibc-2.28", ["sysroot_linux-64=2.28"])
    old, guest = prefix / "x86_64-conda-linux-gnu/sysroot", build_dir() / "lib/vgpu/guest"
    build = ["cc", f"--sysroot={old}", f"-B{old}/usr/lib64", f"-L{old}/usr/lib64", f"-L{guest}"]
    build += [f"-I{ROOT}/src", f"-I{cache_dir()}/cuda13/nvidia/cu13/include"]
    build += [ROOT / "tests/programs/scenario.c", "-o", tmp_path / "scenario"]
    libraries = sorted(guest.glob("libvgpu-*.so"))
    assert {(guest / name).resolve() for name in catalogue.sonames()} < set(libraries)
    subprocess.run([*build, "-Wl,--no-as-needed", *libraries, "-lpthread", "-ldl"], check=True)

    loader = [old / "lib64/ld-2.28.so", "--library-path", f"{old}/lib64:{guest}"]
    result = subprocess.run(
        [*loader, tmp_path / "scenario", "prepare", "decode", "monitor"],
        # With zero-copy off, the library starts its thread too.
        env=os.environ
        | {"VGPU_SERVER": server.address, "VGPU_DISABLE": "zero-copy", "LD_BIND_NOW": "1"},
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.stderr == ""
    assert result.stdout.count("cudaSuccess") == 3
