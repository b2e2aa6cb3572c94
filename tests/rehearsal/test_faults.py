"""A kernel's failure, as NVIDIA's driver reports it, reaches a program in the same way."""

import pytest

from tests.rehearsal.api_programs import outcomes
from tools import rehearsal
from tools.project import build_dir

# In each, the first kernel of a new process traps.
TRAPPING = (
    "a_trap_is_a_sticky_launch_failure",
    "a_reset_after_a_fault_succeeds_and_leaves_no_device",
)


@pytest.mark.parametrize("native", [True, False], ids=["native", "vgpu"])
def test_the_tests_of_a_trap_pass_when_the_first_kernel_fails(native):
    command = ["env", "-u", "REHEARSAL", build_dir() / "tests/api/api_fault"]
    result = rehearsal.run(command, "--fault", "1", native=native)
    found = outcomes("api_fault", result)
    for test in TRAPPING:
        assert found[f"api_fault/{test}"].verdict == "ok", result.stdout + result.stderr
