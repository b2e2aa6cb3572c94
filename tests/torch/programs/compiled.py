"""compiled.py NAME...: torch.compile on the GPU against eager on the CPU, forward and backward."""

import copy
import json
import sys
import traceback

import torch
from torch import nn
from torch._dynamo.utils import counters
from torch._inductor import metrics
from torch.nn import functional
from workloads import distance, on_host

VOCABULARY = 50


class Block(nn.Module):
    """Pointwise work, reductions, gathers and atomic scatters, around cuBLAS and attention."""

    def __init__(self, width=32):
        super().__init__()
        self.embedding = nn.Embedding(VOCABULARY, width)
        self.norm, self.heads = nn.LayerNorm(width), nn.Linear(width, 3 * width)
        self.feed = nn.Sequential(nn.Linear(width, 70), nn.GELU(), nn.Linear(70, VOCABULARY))

    def forward(self, tokens):
        x = self.embedding(tokens)
        heads = self.heads(self.norm(x)).unflatten(2, (3, 2, -1)).permute(2, 0, 3, 1, 4)
        mixed = functional.scaled_dot_product_attention(*heads, is_causal=True)
        logits = self.feed(x + mixed.transpose(1, 2).flatten(2).tanh())
        return functional.cross_entropy(logits.flatten(0, 1), tokens.roll(1, 1).flatten()), logits


def step(model, tokens):
    model.zero_grad()
    loss, logits = model(tokens)
    loss.backward()
    return on_host([loss, logits, torch.cat([each.grad.flatten() for each in model.parameters()])])


# The options of torch.compile, and the lengths of the inputs. CUDA graphs replay from the third.
MODES = {
    "default": ({}, [12, 12]),
    "dynamic shapes": ({"dynamic": True}, [12, 19]),
    "cuda graphs": ({"mode": "reduce-overhead"}, [12, 12, 12, 12]),
}


def check(options, lengths):
    torch.manual_seed(0)
    torch.compiler.reset()
    metrics.reset()
    model = Block()
    compiled = torch.compile(copy.deepcopy(model).cuda(), fullgraph=True, **options)
    inputs = [torch.randint(VOCABULARY, (3, length)) for length in lengths]
    return {
        "distances": [distance(step(compiled, x.cuda()), step(model, x)) for x in inputs],
        "kernels": metrics.generated_kernel_count,
        "graphs skipped": counters["inductor"]["cudagraph_skips"],
    }


if __name__ == "__main__":
    for name in sys.argv[1:]:
        try:
            report = check(*MODES[name])
        except Exception:
            report = {"error": traceback.format_exc()}
        print(json.dumps({"name": name, **report}), flush=True)
