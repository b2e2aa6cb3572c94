"""The gpu-check folder holds all that it needs, and can be moved."""

import os
import re
import subprocess

import pytest

from tools import gpu_check, vgpu
from tools.project import HarnessError, build_dir


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    parent = tmp_path_factory.mktemp("gpu-check")
    gpu_check.pack(build_dir(), parent / "packed")
    return (parent / "packed").rename(parent / "moved")


def test_only_glibc_and_nvidias_libraries_come_from_the_host(folder):
    binaries = [path for path in folder.rglob("*") if gpu_check.is_elf(path)]
    needed = set().union(*map(gpu_check.needed, binaries))
    outside = {name.split(".")[0] for name in needed - set(os.listdir(folder / "lib"))}
    assert {name for name in outside if not name.startswith("ld-linux")} <= {
        *("libc", "libm", "libdl", "librt", "libpthread"),
        *("libcuda", "libcublas", "libnvidia-ml"),
    }


def test_a_folder_over_the_limit_is_refused(tmp_path):
    with pytest.raises(HarnessError, match="must stay under 1 MiB"):
        gpu_check.pack(build_dir(), tmp_path / "packed", limit=gpu_check.MIB)
    assert not (tmp_path / "packed").exists()


def test_the_script_compares_real_test_programs(folder, tmp_path):
    """vgpu's guest libraries stand in for NVIDIA's on the native side."""
    with vgpu.daemon("software", tmp_path / "vgpud.log") as daemon:
        native = {"VGPU_SERVER": daemon.address, "LD_LIBRARY_PATH": f"{folder}/lib/vgpu/guest"}
        result = subprocess.run(
            [folder / "run", "--backend", "software", "--logs", tmp_path, "--bench-seconds", "0"],
            env=os.environ | native,
            capture_output=True,
            text=True,
            timeout=600,
        )
    assert result.returncode == 0, result.stdout + result.stderr
    passed = sum(log.read_text().count("[       OK ]") for log in tmp_path.glob("*.vgpu.log"))
    assert re.search(rf"^{passed} passed both ways, .* 0 differ$", result.stdout, re.MULTILINE)
    assert re.search(r"^launch +\S+ us \(\S+\) +\S+ us \(\S+\)$", result.stdout, re.MULTILINE)
