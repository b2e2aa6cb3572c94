"""Compares torch.linalg with the CPU at the sizes, drivers and back ends that choose its routines.

Prints one line of JSON for each function, with the largest relative error or the first failure.
"""

import json
import sys
from functools import partial

import comparison
import torch
from torch import linalg

SHAPES = [(5, 5), (40, 40), (3, 5, 5), (2, 40, 40), (20, 4, 4)]


def positive(a):
    return a.mH @ a


def tall(a):
    return torch.cat([a, a.flip(-1)[..., :2, :]], -2)


def sides(a, count=2):
    return a[..., :count] + 1


def singular(a, driver, full):
    left, values, right = linalg.svd(a, full, driver=driver if a.is_cuda else None)
    return comparison.singular_triples(left, values, right.mH)


def solved_by_ldl(a):
    symmetric = a + a.mT - 2 * a.diagonal(0, -2, -1).diag_embed()
    return linalg.ldl_solve(*linalg.ldl_factor(symmetric), sides(a))


def unpivoted(a):
    """The CPU always pivots."""
    _, lower, upper = linalg.lu(positive(a), pivot=False) if a.is_cuda else (None, a.mH, a)
    return lower @ upper


def cholesky_gradient(a):
    a = a.clone().requires_grad_()
    return torch.autograd.grad(linalg.cholesky(positive(a)).abs().square().sum(), a)


def reflected(a):
    return torch.ormqr(*torch.geqrf(tall(a)), sides(tall(a)), transpose=True)


FUNCTIONS = {
    "cholesky": lambda a: linalg.cholesky(positive(a)),
    "cholesky gradient": cholesky_gradient,
    "cholesky info": lambda a: linalg.cholesky_ex(-positive(a)).info,
    "cholesky_solve": lambda a: [
        torch.cholesky_solve(sides(a, count), linalg.cholesky(positive(a))) for count in (1, 2)
    ],
    "cholesky_inverse": lambda a: torch.cholesky_inverse(linalg.cholesky(positive(a))),
    "lu": lambda a: [linalg.lu(a), linalg.lu(tall(a))],
    "lu without pivots": unpivoted,
    "solve": lambda a: linalg.solve(a, sides(a)),
    "inv": linalg.inv,
    "det": lambda a: [linalg.det(a / 8), linalg.slogdet(a)],
    "qr": lambda a: [linalg.qr(tall(a), mode) for mode in ("reduced", "complete")],
    "householder_product": lambda a: linalg.householder_product(*torch.geqrf(tall(a))),
    "ormqr": reflected,
    "eigh": lambda a: comparison.symmetric_eigenpairs(None, linalg.eigh(positive(a))),
    "eigvalsh": lambda a: linalg.eigvalsh(positive(a), "U"),
    "eig": lambda a: comparison.eigenpairs([a], linalg.eig(a)),
    **{
        f"svd {driver}": lambda a, driver=driver: [
            singular(each, driver, full)
            for each in (a, tall(a), tall(a).mH)
            for full in (False, driver != "gesvda")
        ]
        for driver in (None, "gesvd", "gesvdj", "gesvda")
    },
    "svdvals": lambda a: linalg.svdvals(tall(a)),
    "lstsq": lambda a: linalg.lstsq(tall(a), sides(tall(a))).solution,
    "pinv": lambda a: [linalg.pinv(tall(a)), linalg.pinv(positive(a), hermitian=True)],
    "ldl": solved_by_ldl,
}


def distance(function, shape, dtype):
    """The matrix is far from singular, and needs its rows exchanged."""
    a = torch.randn(shape, dtype=dtype) + 4 * shape[-1] ** 0.5 * torch.eye(shape[-1]).roll(1, 0)
    pairs = zip(*(comparison.tensors(function(each)) for each in (a.cuda(), a)), strict=True)
    errors = [(x.cpu() - y).abs().max() / y.abs().max().clamp(min=1) for x, y in pairs]
    return torch.tensor(errors).nan_to_num(float("inf")).max().item()


def main(backend, dtype, *names):
    torch.manual_seed(0)
    torch.backends.cuda.preferred_linalg_library(backend)
    for name in names or FUNCTIONS:
        measure = partial(distance, FUNCTIONS[name], dtype=getattr(torch, dtype))
        try:
            report = {"distance": max(map(measure, SHAPES))}
        except RuntimeError as error:
            report = {"error": str(error)[:300]}
        print(json.dumps({"name": name, **report}), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
