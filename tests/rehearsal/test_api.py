"""Every API test gives the same results and launches on NVIDIA's libraries and through vgpu."""

import functools

import pytest

from tests.rehearsal.api_programs import PROGRAMS, differences, outcomes, run
from tools import known_differences, skips
from tools.project import ROOT, build_dir

NEED_A_KERNEL = {
    test for entry in skips.read(ROOT) if entry.when == "rehearsal" for test in entry.tests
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
