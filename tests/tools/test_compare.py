"""The comparison of numbers forgives near-ties, and nothing else."""

import math

import pytest

from tools.ollama.client import Generation, Step
from tools.ollama.compare import difference, follow
from tools.project import HarnessError


def step(**changes):
    """Twenty candidates, a to t, a quarter apart; the likeliest is chosen."""
    logprobs = {chr(ord("a") + rank): -1 - rank / 4 for rank in range(20)} | changes
    ranked = sorted(logprobs.items(), key=lambda item: -item[1])[:20]
    return Step(ranked[0][0], dict(ranked))


class Cpu:
    """Always prefers a, and remembers what it was asked to continue."""

    def __init__(self):
        self.asked = []

    def __call__(self, text, count):
        self.asked.append(text)
        return Generation([step()] * count, len(text), 0)


def run(steps, cpu=None):
    return follow(Generation(steps, 0, 0), cpu or Cpu(), 3, 0.5)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 0),
        ({"e": -2.125}, 0.125),
        ({"f": -1.875}, 0.375),
        ({"k": -3.25}, 0),
        ({"t": -1.125}, 4.625),
        ({"z": -1.125}, math.inf),
        ({"c": -9}, 7.5),
        ({"a": math.nan}, math.inf),
    ],
)
def test_both_top_fives_are_compared_by_token(changes, expected):
    assert difference(step(**changes), step()) == expected
    assert difference(step(), step(**changes)) == expected


def test_the_cpu_follows_the_device_past_a_near_tie():
    cpu = Cpu()
    result = run([step(), step(b=-0.875), step()], cpu)
    assert cpu.asked == ["", "ab"]
    assert result.agrees
    assert (result.differences, result.same_tokens) == ([0, 0.375, 0], 2)


def test_a_fault_after_a_near_tie_is_found():
    assert not run([step(b=-0.875), step(), step(a=-0.25)]).agrees


@pytest.mark.parametrize("length", [0, 2])
def test_an_answer_that_ends_early_disagrees(length):
    assert not run([step()] * length).agrees


def test_different_token_counts_are_not_compared():
    with pytest.raises(HarnessError, match="other tokens"):
        follow(Generation([step()], 7, 0), Cpu(), 1, 0.5)
