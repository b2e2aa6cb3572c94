"""Every API test gives the same results and launches on NVIDIA's libraries and through vgpu."""

import functools

import pytest

from tests.rehearsal.api_programs import PROGRAMS, differences, outcomes, run
from tools import known_differences
from tools.project import build_dir

# The only tests that may skip: their statuses come from a kernel that faults.
NEED_A_KERNEL = {
    "api_cooperative/a_fault_ends_the_blocks_that_wait",
    "api_fault/a_failed_assertion_is_sticky",
    "api_fault/a_fault_fails_the_next_download_and_cancels_host_functions",
    "api_fault/a_misaligned_address_is_sticky",
    "api_fault/a_reset_after_a_fault_succeeds_and_leaves_no_device",
    "api_fault/a_trap_is_a_sticky_launch_failure",
    "api_fault/an_illegal_address_is_sticky",
}


@functools.cache
def natively(program):
    return run(program, native=True)


def of(program, names):
    return {name for name in names if name.partition("/")[0] == program}


@pytest.mark.parametrize("program", PROGRAMS)
def test_it_expects_what_nvidias_libraries_do(program):
    result = natively(program)
    verdicts = {test: outcome.verdict for test, outcome in outcomes(program, result).items()}
    assert result.status == 0, result.stdout + result.stderr
    assert "ok" in verdicts.values()
    assert {test for test in verdicts if verdicts[test] != "ok"} == of(program, NEED_A_KERNEL)


@pytest.mark.parametrize("program", PROGRAMS)
def test_vgpu_does_the_same(program):
    result = run(program, native=False)
    found = differences(program, natively(program), result)
    assert set(found) == of(program, known_differences.read()), (
        found,
        result.stdout + result.stderr,
    )


@pytest.mark.parametrize(
    ("fault", "noticed_in"),
    [
        ("dropped launch", "launches"),
        ("wrong shape", "launches"),
        ("wrong status", "large_shared_memory_must_be_asked_for"),
        ("wrong output", "occupancy_stays_within_the_devices_limits"),
    ],
)
def test_a_planted_fault_is_noticed(fault, noticed_in):
    library = build_dir() / "tests/rehearsal/libplanted.so"
    in_front = ["sh", "-c", f'LD_PRELOAD="{library}:$LD_PRELOAD" exec "$0"']
    result = run("api_launch", *in_front, native=False, PLANTED=fault)
    assert f"api_launch/{noticed_in}" in differences("api_launch", natively("api_launch"), result)
