"""Through vgpu, what crashes NVIDIA's cuBLASLt is refused, and a stored algorithm is the same."""

import sys

from tools import rehearsal
from tools.project import ROOT


def run(*steps):
    command = [sys.executable, ROOT / "tests/programs/linear.py", "13", *steps]
    result = rehearsal.run(command, native=False, seconds=120)
    assert result.status == 0, result.stdout + result.stderr
    return [line.split()[0] for line in result.stdout.splitlines()], result.launches


def test_only_an_algorithm_that_the_library_would_give_reaches_it(tmp_path):
    stored = f"stored={tmp_path / 'best'}"
    wild = [f"configured={attribute}=-491" for attribute in (1, 3, 4, 5, 6)]
    statuses, launches = run(*wild, "foreign-algorithm", "transform-with-vectors", stored)
    assert statuses == ["15"] * 7 + ["0"]
    assert launches
    assert run(stored) == (["0"], launches)


def test_a_program_cannot_fill_the_host_with_the_cache_of_suggestions():
    assert run("cache-capacity=128", "cache-capacity=1000000")[0] == ["128", "32768"]
