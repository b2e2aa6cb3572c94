"""PyTorch's flash and memory-efficient attention give the CPU's numbers on the software device."""

import pytest

from tests.torch.support import on_software

# The largest relative error of a whole tensor: about one unit in a 16-bit format's last place.
TOLERANCES = {
    "flash float16": 1e-3,
    "flash bfloat16": 8e-3,
    "efficient float16": 1e-3,
    "efficient bfloat16": 8e-3,
    "efficient float32": 1e-5,
}


@pytest.fixture(scope="module")
def reports():
    return on_software("attention.py")


@pytest.mark.parametrize("kernel", TOLERANCES)
def test_forward_and_backward_match(reports, kernel):
    report = reports[kernel]
    assert "error" not in report, report["error"]
    assert max(report["distances"]) <= TOLERANCES[kernel]
