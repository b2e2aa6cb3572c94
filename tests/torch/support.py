"""What the tests of PyTorch's workloads share."""

import re

from tools import pytorch, vgpu

WORKLOADS = (
    *("linear", "convolution", "batch norm", "attention", "lstm", "fft", "cholesky", "sparse"),
    *("compiled at run time", "training", "graph"),
)


def reports_of(status, stdout, stderr):
    """Of a program that must have been healthy, and so heard nothing from vgpu."""
    assert status == 0, stdout + stderr
    assert [line for line in vgpu.messages(stderr) if not line.startswith("vgpu: using ")] == []
    return pytorch.reports(stdout)


def on_software(*arguments, **options):
    result = pytorch.on_software(*arguments, **options)
    return reports_of(result.returncode, result.stdout, result.stderr)


def warm_steps(trace, names):
    """The calls of each workload's last step, from a trace of "workloads.py repeat"."""
    steps = re.split(r"^.* cudaStreamQuery\(.*\n", trace, flags=re.MULTILINE)[1::2]
    return dict(zip(names, (step.splitlines() for step in steps), strict=True))


def round_trips(calls):
    assert any("round_trips=0" in call for call in calls)
    return [call for call in calls if re.search("round_trips=[1-9]", call)]
