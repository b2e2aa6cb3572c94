"""What cuDNN's graph API costs through vgpu, and what vgpu itself refuses."""

import os
import re
import subprocess
import sys

from tools import vgpu
from tools.project import ROOT


def convolve(*steps, **variables):
    command = [*vgpu.run_with(backend="software"), sys.executable]
    command += [ROOT / "tests/programs/convolution.py", *steps]
    return subprocess.run(
        command, env=os.environ | variables, capture_output=True, text=True, timeout=60, check=True
    )


def test_a_known_plan_runs_with_no_round_trip_and_a_copy_of_its_scalar(tmp_path):
    trace = tmp_path / "trace"
    result = convolve("run=1", "run=2", "plan-again", VGPU_TRACE=str(trace))
    assert result.stdout.splitlines() == ["[11.0, 17.0]", "[22.0, 34.0]", "True"]
    steps = trace.read_text().split("cuDriverGetVersion")[-2:]
    trips = [sum(map(int, re.findall(r" cudnn.*round_trips=(\d+)", step))) for step in steps]
    # Of a graph that has been seen, only the plan itself goes to the host.
    assert trips == [0, 1]


def test_what_has_no_bounds_or_is_opaque_is_refused_by_name():
    result = convolve("reordered", "paged", "saved-plan")
    assert result.stdout.split() == ["3000"] * 3
    assert re.findall(r"vgpu: (.*) is not supported", result.stderr) == [
        "A reordered tensor in cuDNN",
        "cuDNN's cudnnBackendDescriptorType_t 35",
        "Saving or loading a cuDNN plan",
    ]


def test_the_software_device_does_not_take_a_ragged_tensor_for_a_plain_one():
    result = convolve("ragged")
    assert result.stdout.split() == ["3000"] and "ragged tensors" in result.stderr


def test_descriptors_that_could_mislead_the_library_are_refused():
    result = convolve("endless", "long-scalar", "scalar-as-input", "unknown-mode", "wrong-kind")
    assert result.stdout.split() == ["3000", "3000", "2000", "2000", "2012"]


def test_an_output_that_overruns_the_programs_memory_faults():
    assert convolve("output-at-the-end").stdout.split() == ["700"]
