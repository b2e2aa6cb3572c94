"""Compares what curand_player.py gets through vgpu with NVIDIA's own host generators."""

import pickle
import sys
from pathlib import Path

import numpy

from tools import random_calls, rehearsal

PLAYER = [sys.executable, str(Path(__file__).with_name("curand_player.py"))]


def play(run, where, output, arguments):
    result = run([*PLAYER, where, str(output), *map(str, arguments)])
    assert result.status == 0, result.stdout + result.stderr
    return pickle.loads(output.read_bytes())


def is_alike(case, call, expected, actual):
    """The inverse of the normal distribution is rounded in the software device's own way."""
    inverts = not case.startswith(("xorwow", "mrg32k3a", "philox"))
    if inverts and "Normal" in call:
        in_floats = expected.itemsize == 4 or (case.startswith("mtgp32") and "Log" not in call)
        error = 1e-5 if in_floats else 1e-12
        return numpy.allclose(expected, actual, rtol=error, atol=error)
    if inverts and "Poisson" in call:
        distances = abs(expected.astype(int) - actual)
        return distances.max() <= 1 and distances.sum() <= 1 + len(expected) / 1000
    return numpy.array_equal(expected, actual)


def differences(expected, actual, exactly):
    return [
        f"{case}, step {step}: {call} gave {status} and {values[:4]}, not {wanted} and {right[:4]}"
        for case in expected
        for step, ((call, wanted, right), (_, status, values)) in enumerate(
            zip(expected[case], actual[case], strict=True)
        )
        if status != wanted
        or not (
            numpy.array_equal(right, values) if exactly else is_alike(case, call, right, values)
        )
    ]


def assert_same_numbers(folder, *arguments):
    """The arguments are the player's seed, steps and cases."""
    output = folder / "numbers"
    expected = play(random_calls.natively, "host", output, arguments)
    carried = play(lambda words: rehearsal.run(words, native=False), "host", output, arguments)
    assert not differences(expected, carried, exactly=True)[:5]
    for where in "host", "device":
        computed = play(random_calls.on_software_device, where, output, arguments)
        assert not differences(expected, computed, exactly=False)[:5], where
