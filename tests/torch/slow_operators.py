"""PyTorch's OpInfo operators give the CPU's numbers on the software device, or fail aloud."""

import collections
import signal

import pytest

from tests.torch.support import on_software
from tools import pytorch, vgpu

LEAST_MATCHING = 620
# PyTorch gives some of their samples to MAGMA, whose PTX is for compute capability 12.1.
ON_MAGMA = (
    *("cholesky_inverse", "cholesky_solve", "lu", "lu_unpack"),
    *("linalg.lu", "linalg.lu_factor", "linalg.lu_factor_ex"),
)
# Each operator that fails, and part of its error.
FAILING = {
    **dict.fromkeys(ON_MAGMA, "no kernel image is available"),
    # PyTorch has it for no GPU.
    "sparse.mm.reduce": "Could not run 'aten::_sparse_mm_reduce_impl'",
}


@pytest.fixture(scope="module")
def causes():
    """By outcome and then by operator."""
    result = pytorch.on_software("operators.py", seconds=3600)
    print(*vgpu.messages(result.stderr), sep="\n")
    assert result.returncode == 0, result.stderr
    found = collections.defaultdict(dict)
    for name, report in pytorch.reports(result.stdout).items():
        found[report["outcome"]][name] = report["cause"]
    return found


def test_none_is_wrong(causes):
    assert causes["wrong"] == {}


def test_nearly_all_match(causes):
    print({outcome: len(names) for outcome, names in causes.items()})
    assert len(causes["match"]) >= LEAST_MATCHING


def test_each_failure_is_listed_with_its_cause(causes):
    failed = causes["failed"]
    assert {name: cause for name, cause in failed.items() if name not in FAILING} == {}
    assert [name for name, part in FAILING.items() if part not in failed.get(name, "")] == []


def test_those_on_magma_match_on_cusolver():
    environment = {"TORCH_LINALG_PREFER_CUSOLVER": "1"}
    reports = on_software("operators.py", *ON_MAGMA, environment=environment)
    outcomes = {name: report["cause"] or report["outcome"] for name, report in reports.items()}
    assert outcomes == dict.fromkeys(ON_MAGMA, "match")


def test_the_sweep_goes_on_after_an_operator_ends_its_process():
    reports = on_software("operators.py", "--seconds", "0.001", "add", "sort")
    ending = f"the process ended with status -{signal.SIGALRM}"
    assert [reports[name]["cause"] for name in ("add", "sort")] == [ending, ending]


def test_nothing_matches_on_a_device_that_computes_nothing():
    result = pytorch.on_software("operators.py", "add", launcher=vgpu.run_with(backend="null"))
    assert "the GPU does not compute" in result.stderr
    assert (result.returncode, pytorch.reports(result.stdout)) == (1, {})
