"""PyTorch's sparse layouts give the numbers of its dense operators on the CPU."""

from tests.torch.support import on_software


def test_every_operator_matches():
    reports = on_software("sparse_operators.py")
    assert {name: each["error"] for name, each in reports.items() if "error" in each} == {}
    worst = {name: max(each["distances"]) for name, each in reports.items()}
    assert len(worst) == 14
    assert max(worst.values()) <= 1e-5, worst
