"""What a program sees at a limit. The worker's own checks are in unit/host/worker/limits_test.c."""

import pytest

from tests.links.rig import run
from tools import vgpu
from tools.project import build_dir

CAPS = ["prlimit", f"--data={256 << 20}", "--cpu=10", "--nofile=64"]


def exceed(rig, limit):
    """Returns the words that it printed, and vgpu's lines. It must work afterwards."""
    rig.daemon()
    result = run(*vgpu.run_with(server=rig.local), *CAPS, build_dir() / "tests/excess", limit)
    *words, afterwards = result.stdout.split()
    assert (result.returncode, afterwards) == (0, "CUDA_SUCCESS"), result.stderr
    return words, result.stderr.splitlines()


@pytest.mark.parametrize(("limit", "named"), [("module", "1024 MiB"), ("unpacked", "1 GiB")])
def test_a_module_that_is_too_large_is_refused_with_the_limit(rig, limit, named):
    words, (line,) = exceed(rig, limit)
    assert words == ["CUDA_ERROR_INVALID_IMAGE"] and named in line


def test_handles_run_out_at_the_stated_number(rig):
    (count, status), (line,) = exceed(rig, "handles")
    assert 2**20 - 8 < int(count) < 2**20
    assert status == "CUDA_ERROR_OUT_OF_MEMORY" and str(2**20) in line


def test_a_program_with_no_descriptors_is_told_and_connects_once_it_has_two(rig):
    words, lines = exceed(rig, "descriptors")
    assert words == ["CUDA_ERROR_NO_DEVICE"] * 2
    assert ["Raise the limit on open files" in line for line in lines] == [True, True]
