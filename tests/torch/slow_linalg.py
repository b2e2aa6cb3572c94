"""torch.linalg gives the CPU's numbers on the software device, whichever routine it chooses."""

import pytest

from tests.torch.support import on_software


# By default PyTorch gives some batches to MAGMA, whose PTX is for compute capability 12.1.
@pytest.mark.parametrize(
    ("dtype", "tolerance"),
    [("float32", 1e-3), ("float64", 1e-10), ("complex64", 1e-3), ("complex128", 1e-10)],
)
def test_it_gives_the_cpus_numbers(dtype, tolerance):
    reports = on_software("linalg.py", "cusolver", dtype)
    assert "svd gesvdj" in reports
    assert [each for each in reports.values() if not each.get("distance", 1) <= tolerance] == []
