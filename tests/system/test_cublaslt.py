"""What cuBLASLt costs through vgpu, its library for CUDA 12, and what vgpu itself refuses."""

import os
import re
import subprocess
import sys

import pytest

from tools import vgpu
from tools.project import ROOT

RIGHT = "0 [38, 112, 186, 260, 66, 204, 342, 480]"
UNTOUCHED = [0] * 8


def run(major, *steps, backend="software", **variables):
    """Each step's line, and vgpu's own lines."""
    program = [sys.executable, ROOT / "tests/programs/linear.py", str(major), *steps]
    result = subprocess.run(
        [*vgpu.run_with(backend=backend), *program],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=60,
    )
    assert result.returncode == 0, result.stderr
    said = [line for line in result.stderr.splitlines() if not line.startswith("vgpu: using")]
    return result.stdout.splitlines(), said


def layers(trace):
    """For each, its calls of cuBLASLt with their round trips."""
    parts = trace.read_text().split("cuDriverGetVersion")[1:]
    found = (re.findall(r"(cublasLt\w+)\(.*round_trips=(\d+)", part) for part in parts)
    return [[(name, int(trips)) for name, trips in calls] for calls in found]


@pytest.mark.parametrize("major", [12, 13])
def test_a_layer_of_a_known_shape_costs_no_round_trip(major, tmp_path):
    steps = "linear", "linear", "scaled", "no-algorithm", "no-algorithm"
    lines, said = run(major, *steps, VGPU_TRACE=str(tmp_path / "trace"))
    assert lines == [RIGHT, RIGHT, "0 [66, 204, 342, 480, 122, 388, 654, 920]", RIGHT, RIGHT]
    assert not said
    found = layers(tmp_path / "trace")
    assert len(found[0]) == 21
    # At first: opening the library, the heuristic, and the status of each new kind of product.
    assert [sum(trips for _, trips in calls) for calls in found] == [3, 0, 0, 1, 0]


def test_a_layer_of_a_known_shape_is_one_message(tmp_path):
    # Without the queue, every message is a round trip.
    steps = "linear", "no-algorithm", "linear", "no-algorithm"
    run(13, *steps, VGPU_TRACE=str(tmp_path / "trace"), VGPU_DISABLE="queue")
    for calls in layers(tmp_path / "trace")[2:]:
        assert [call for call in calls if call[1]] == [("cublasLtMatmul", 1)]


def test_the_null_device_takes_a_layer():
    assert run(13, "linear", backend="null")[0][0].startswith("0 [")


def test_the_library_for_cuda_12_has_that_releases_sizes_and_attributes():
    lines, said = run(12, "version", "small-room", "atomic-sync=0", "atomic-sync=4", "emulation")
    assert lines == ["120900", RIGHT, "0", "15", "7"]
    assert "CUBLASLT_MATMUL_DESC_ATOMIC_SYNC_NUM_CHUNKS_D_ROWS is not supported" in said[0]
    assert run(13, "small-room", "atomic-sync=0", "emulation")[0] == ["3", "7", "0"]


def test_a_value_that_only_a_newer_library_knows_is_refused_by_name():
    lines, said = run(13, "pointer-mode=5", "transform-with-vectors", "linear")
    assert lines == [f"7 {UNTOUCHED}", "15", RIGHT]
    assert [line.partition(" is not supported")[0] for line in said] == [
        "vgpu: cuBLASLt's pointer mode 5",
        "vgpu: cuBLASLt's pointer mode 2",
    ]


def test_an_algorithm_may_be_stored_for_another_run_but_not_made_up(tmp_path):
    assert run(13, f"stored={tmp_path / 'best'}")[0] == [RIGHT]
    lines, _ = run(13, f"stored={tmp_path / 'best'}", "foreign-algorithm")
    assert lines == [RIGHT, f"15 {UNTOUCHED}"]


def test_a_bias_that_overruns_the_programs_memory_faults():
    assert run(13, "bias-at-the-end")[0] == ["0 fault 700"]
