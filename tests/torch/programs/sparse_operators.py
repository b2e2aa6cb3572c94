"""Runs each of PyTorch's ways into cuSPARSE, and prints its distance from the CPU's result."""

import json
import traceback

import torch
from workloads import distance

LAYOUTS = {
    "coo": lambda a: a.to_sparse(),
    "csr": lambda a: a.to_sparse_csr(),
    "csc": lambda a: a.to_sparse_csc(),
    "bsr": lambda a: a.to_sparse_bsr((2, 2)),
}


def gradients(a, b, c):
    a, b = a.detach().requires_grad_(), b.detach().requires_grad_()
    left, right = torch.autograd.grad(
        torch.mm(a, b) if is_dense(a) else torch.sparse.mm(a, b), (a, b), c
    )
    return torch.cat([left.to_dense() * (a.detach().to_dense() != 0), right])


def is_dense(a):
    return a.layout == torch.strided


def sampled(a, b, c):
    if is_dense(a):
        return (3 * b @ c + 2 * a) * (a != 0)
    return torch.sparse.sampled_addmm(a, b, c, beta=2, alpha=3)


def solve(columns, **options):
    return lambda a, b, _: (
        torch.triangular_solve(b[:, :columns].contiguous(), a, **options).solution
    )


def with_sparse(operation):
    def run(a, b, _):
        other = b * (b.real > 0)
        return operation(a, other if is_dense(a) else other.to_sparse(layout=a.layout))

    return run


def batched(a, b, c):
    stacked = torch.stack([a.to_dense(), a.to_dense().flip(0)])
    return torch.bmm(stacked if is_dense(a) else stacked.to_sparse(), torch.stack([b, c]))


# Each takes a matrix with gaps, in one of these layouts or dense, and two dense ones.
OPERATORS = {
    "mm": (lambda a, b, _: a @ b, "coo csr csc bsr"),
    "mm on the right": (lambda a, b, _: b @ a, "coo csr csc"),
    "addmm": (lambda a, b, c: torch.addmm(c, a, b.mT, beta=2, alpha=3), "coo csr bsr"),
    "mv": (lambda a, b, _: a @ b[0], "coo csr bsr"),
    "bmm": (batched, "coo"),
    "gradients": (gradients, "coo csr"),
    "sampled_addmm": (sampled, "csr"),
    "add": (with_sparse(lambda a, b: torch.add(a, b, alpha=2)), "coo csr"),
    "sparse product": (with_sparse(torch.matmul), "coo csr"),
    "solve one": (solve(1), "csr bsr"),
    "solve many": (solve(5, upper=False, unitriangular=True), "csr bsr"),
    "solve transposed": (solve(5, transpose=True), "csr bsr"),
    "solve one transposed": (solve(1, transpose=True), "csr bsr"),
    "coalesce": (lambda a, *_: a.mT + a if is_dense(a) else (a.mT + a).coalesce(), "coo"),
}


def distances(operator, layouts):
    for layout in layouts.split():
        for dtype in (torch.float32, torch.complex128):
            if operator is batched and dtype.is_complex:
                continue
            a, b, c = torch.randn(3, 12, 12, dtype=dtype)
            a = a * (a.real > 0.3) / 4 + 2 * torch.eye(12)
            actual = operator(LAYOUTS[layout](a.cuda()), b.cuda(), c.cuda())
            yield distance([actual.cpu().to_dense()], [operator(a, b, c)])


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, case in OPERATORS.items():
        try:
            report = {"distances": list(distances(*case))}
        except Exception:
            report = {"error": traceback.format_exc()}
        print(json.dumps({"name": name, **report}), flush=True)
