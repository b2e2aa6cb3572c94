"""Runs PyTorch's own attention kernels forward and backward, and prints their distance from the
CPU's result in float64."""

import itertools
import json
import traceback

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from workloads import distance, on_host

KERNELS = {
    "flash float16": (SDPBackend.FLASH_ATTENTION, torch.float16),
    "flash bfloat16": (SDPBackend.FLASH_ATTENTION, torch.bfloat16),
    "efficient float16": (SDPBackend.EFFICIENT_ATTENTION, torch.float16),
    "efficient bfloat16": (SDPBackend.EFFICIENT_ATTENTION, torch.bfloat16),
    "efficient float32": (SDPBackend.EFFICIENT_ATTENTION, torch.float32),
}
# Queries, keys and a head's width. Each width has kernels of its own, and a lone query splits keys.
SIZES = [(70, 70, 32), (150, 150, 64), (1, 600, 64), (33, 33, 128), (40, 40, 256)]


def attend(query, key, value, gradient, causal):
    inputs = [each.requires_grad_() for each in (query, key, value)]
    output = functional.scaled_dot_product_attention(*inputs, is_causal=causal)
    return on_host([output, *torch.autograd.grad(output, inputs, gradient)])


def distances(backend, dtype):
    for (queries, keys, width), causal in itertools.product(SIZES, (False, True)):
        if causal and queries != keys:
            continue
        given = [torch.randn(1, 2, n, width).to(dtype) for n in (queries, keys, keys, queries)]
        expected = attend(*(each.double() for each in given), causal)
        with sdpa_kernel(backend):
            yield distance(attend(*(each.cuda() for each in given), causal), expected)


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, kernel in KERNELS.items():
        try:
            report = {"distances": list(distances(*kernel))}
        except Exception:
            report = {"error": traceback.format_exc()}
        print(json.dumps({"name": name, **report}), flush=True)
