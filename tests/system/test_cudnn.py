"""What cuDNN's version, recurrent networks and CTC loss cost through vgpu, and its arithmetic."""

import json
import math
import operator
import re
import sys

import pytest

from tests.discovery.support import ON_SOFTWARE, host_with, library, run
from tools import vgpu
from tools.project import ROOT, build_dir

BAD_PARAM, NOT_SUPPORTED = 2000, 3000


def play(scenario, *arguments, under=None, **variables):
    command = vgpu.run_with(backend="software") if under is None else under
    program = ROOT / "tests/programs/dnn_calls.py"
    result = run(
        *command, sys.executable, program, scenario, *map(json.dumps, arguments), **variables
    )
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout), result.stderr


def test_the_version_needs_no_context_and_leaves_a_child_the_device():
    assert play("version_before_a_fork")[0] == {"major": 9, "child": 0, "has context": 0}


def test_other_lengths_of_sequences_cost_no_round_trip_unless_room_is_in_doubt(tmp_path):
    batches = [([40, 30, 9], 0), ([40, 21, 15], 0), ([40, 39, 1], 0), ([40, 39, 1], 1)]
    statuses, _ = play("uneven_batches", batches, VGPU_TRACE=tmp_path / "trace")
    assert statuses == [0, 0, 0, BAD_PARAM]
    steps = (tmp_path / "trace").read_text().split("cuDriverGetVersion")[-3:]
    trips = [sum(map(int, re.findall(r" cudnn.*round_trips=(\d+)", step))) for step in steps]
    assert trips == [0, 0, 1]


def test_a_loss_with_labels_from_the_host_is_refused_in_a_capture():
    found, said = play("captured_loss")
    assert found == {"plain": 0, "captured": NOT_SUPPORTED, "nodes": 0}
    assert "capturing cudnnCTCLoss" in said


REFUSES_COMPANY = """
_Atomic int users;
int cudnnDropoutGetStatesSize(void *handle, long *size) {
    return ++users, usleep(3000), *size = 64, users-- > 1 ? 4000 : 0; }
"""


def test_no_two_threads_of_the_worker_use_a_handle_at_once(tmp_path):
    library(tmp_path / "libcudnn.so.9", REFUSES_COMPANY, *ON_SOFTWARE)
    with host_with(tmp_path) as address:
        statuses, _ = play(
            "threads_with_one_handle",
            under=[],
            VGPU_SERVER=address,
            VGPU_DISABLE="local-answers",
            LD_LIBRARY_PATH=build_dir() / "lib/vgpu/guest",
        )
    assert statuses == [0] * 10


def sigmoid(x):
    return (1 + math.tanh(x / 2)) / 2


# The attributes of a pointwise operation, and modes by their numbers.
X, B, Y, DX, DY = 751, 752, 753, 756, 757
BINARY = {0: operator.add, 1: operator.mul, 2: min, 3: max, 6: operator.truediv, 9: operator.sub}
UNARY = {10: abs, 11: math.ceil, 12: math.cos, 13: math.exp, 14: math.floor, 18: math.sin}
UNARY |= {19: math.tan, 20: math.erf, 21: float}
OF_POSITIVES = {4: math.sqrt, 15: math.log}
ACTIVATIONS = [
    (100, {}, lambda x: max(x, 0)),
    (100, {3: -1, 4: 2, 5: 0.5}, lambda x: min(x, 2) if x > -1 else -1 + (x + 1) / 2),
    (101, {}, math.tanh),
    (102, {}, sigmoid),
    (103, {6: 3}, lambda x: x if x > 0 else 3 * (math.exp(x) - 1)),
    (104, {}, lambda x: x * (1 + math.erf(x / math.sqrt(2))) / 2),
    (105, {7: 3}, lambda x: math.log(1 + math.exp(3 * x)) / 3),
    (106, {8: 3}, lambda x: x * sigmoid(3 * x)),
]
TO_GRADIENT = 100


def pointwise_cases():
    xs, bs, step = [-2.5, -0.25, 0.75, 3.5], [0.5, 2, 0.25, 4], 1e-6
    for mode, f in BINARY.items():
        yield (mode, [], [(X, xs), (B, bs)], Y), list(map(f, xs, bs))
    for functions, inputs in (UNARY, xs), (OF_POSITIVES, bs):
        for mode, f in functions.items():
            yield (mode, [], [(X, inputs)], Y), list(map(f, inputs))
    for mode, settings, f in ACTIVATIONS:
        yield (mode, [*settings.items()], [(X, xs)], Y), list(map(f, xs))
        slopes = [(f(x + step) - f(x - step)) / (2 * step) for x in xs]
        gradients = list(map(operator.mul, bs, slopes))
        yield (mode + TO_GRADIENT, [*settings.items()], [(X, xs), (DY, bs)], DX), gradients


def test_the_software_device_computes_each_pointwise_mode_that_it_takes():
    cases, expected = zip(*pointwise_cases(), strict=True)
    for case, found, right in zip(cases, play("pointwise", cases)[0], expected, strict=True):
        assert found == pytest.approx(right, abs=1e-7), case
