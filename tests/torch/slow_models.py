"""Models give the CPU's numbers on the software device, with PyTorch's default settings."""

import pytest

from tests.torch.support import WORKLOADS, on_software, round_trips, warm_steps
from tools import pytorch, vgpu

# The largest relative error of a whole tensor. The narrow formats are held to the CPU's float32.
TOLERANCES = {
    **dict.fromkeys([*WORKLOADS, "distilgpt2", "resnet18", "float32 training"], 1e-4),
    **dict.fromkeys(["replayed graph", "data loader"], 1e-4),
    "resnet18 gradients": 1e-3,
    "attention": 5e-3,
    "float16 autocast": 5e-3,
    "bfloat16 autocast": 4e-2,
}


@pytest.fixture(scope="module")
def reports():
    return on_software("models.py", pytorch.language_model(), *TOLERANCES)


@pytest.mark.parametrize("name", TOLERANCES)
def test_it_gives_the_cpus_numbers(reports, name):
    print(reports[name].get("error") or reports[name])
    assert reports[name]["distance"] <= TOLERANCES[name]


def test_a_device_that_computes_nothing_is_noticed():
    launcher = vgpu.run_with(backend="null")
    reports = on_software("models.py", "", "linear", "fft", launcher=launcher)
    assert [each["distance"] > 0.5 for each in reports.values()] == [True, True]


def test_a_warm_step_makes_no_round_trip(tmp_path):
    launcher = vgpu.run_with(backend="software", trace=tmp_path / "trace")
    on_software("workloads.py", "repeat", *WORKLOADS, launcher=launcher)
    steps = warm_steps((tmp_path / "trace").read_text(), WORKLOADS)
    assert {name: round_trips(calls) for name, calls in steps.items()} == {n: [] for n in WORKLOADS}
