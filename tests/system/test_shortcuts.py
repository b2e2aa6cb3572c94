"""The shortcuts save the round trips that they should, and change no result."""

import os
import subprocess

import pytest

from tools import vgpu
from tools.project import build_dir


@pytest.mark.parametrize(
    ("disabled", "expected"),
    [("", 1), ("zero-copy", 1), ("spin", 1), ("sync-elision", 7), ("queue", 16), ("all", 26)],
)
def test_round_trips_in_a_decode_step(scenario, server, disabled, expected):
    program = scenario(server.address, "prepare decode decode", VGPU_DISABLE=disabled)
    assert program.finish() == (["cudaSuccess"] * 3, [])
    assert program.round_trips()[-1] == expected


def test_polling_between_launches_costs_no_round_trip(scenario, server):
    program = scenario(server.address, "prepare poll poll sync")
    assert program.finish() == (["cudaSuccess"] * 4, [])
    assert program.round_trips()[1:] == [0, 0, 1]


def test_the_api_tests_pass_with_every_shortcut_off():
    programs = sorted((build_dir() / "tests/api").glob("api_*"))
    programs = [each for each in programs if each.is_file() and os.access(each, os.X_OK)]
    assert programs
    for program in programs:
        result = subprocess.run(
            [*vgpu.run_with(backend="software"), program],
            env=os.environ | {"VGPU_DISABLE": "all"},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert result.returncode == 0, result.stdout + result.stderr
