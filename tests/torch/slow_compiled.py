"""torch.compile, with Inductor and Triton, gives the CPU's numbers on the software device."""

import pytest

from tests.torch.support import on_software

MODES = ("default", "dynamic shapes", "cuda graphs")


@pytest.fixture(scope="module")
def reports(tmp_path_factory):
    caches = {
        name: str(tmp_path_factory.mktemp("compiled"))
        for name in ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR")
    }
    return on_software("compiled.py", *MODES, environment=caches)


@pytest.mark.parametrize("mode", MODES)
def test_forward_and_backward_match(reports, mode):
    report = reports[mode]
    assert "error" not in report, report["error"]
    assert max(report["distances"]) <= 1e-5
    assert report["kernels"] > 0
    assert report["graphs skipped"] == 0
