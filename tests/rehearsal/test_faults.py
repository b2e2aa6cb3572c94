"""A kernel's failure, as NVIDIA's driver reports it, reaches a program in the same way."""

import pytest

from tests.rehearsal.api_programs import outcomes
from tools import rehearsal
from tools.project import build_dir


@pytest.mark.parametrize("native", [True, False], ids=["native", "vgpu"])
def test_the_test_of_a_trap_passes_when_the_first_kernel_fails(native):
    command = ["env", "-u", "REHEARSAL", build_dir() / "tests/api/api_fault"]
    result = rehearsal.run(command, "--fault", "1", native=native)
    outcome = outcomes("api_fault", result)["api_fault/a_trap_is_a_sticky_launch_failure"]
    assert outcome.verdict == "ok", result.stdout + result.stderr
