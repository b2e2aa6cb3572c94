"""Small steps that each reach another of NVIDIA's libraries, forward and backward.

workloads.py repeat [NAME...]        runs each a few times, with a stream query round the last
workloads.py measure SECONDS FILE    times each, and compares its results with the CPU's, and with
                                     those in FILE, which it writes if there is none
"""

import json
import os
import sys
import time

import torch
from torch import nn
from torch.nn import functional


def trained(module, *shape, pick=lambda output: output):
    def prepare(device):
        moved, x = module().to(device), torch.randn(shape).to(device).requires_grad_()

        def step():
            output = pick(moved(x))
            loss = (output * output.flip(0)).sum() + output.sin().sum()
            return [output, *torch.autograd.grad(loss, [x, *moved.parameters()])]

        return step

    return prepare


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.forward = function


def function(forward, *shape):
    return trained(lambda: Function(forward), *shape)


def attention(x):
    inputs = x.half() if x.is_cuda else x.half().float()
    return functional.scaled_dot_product_attention(*inputs, is_causal=True).float()


def cholesky(x):
    # The form that leaves its status on the device.
    return torch.linalg.cholesky_ex(x @ x.mT + 8 * torch.eye(len(x), device=x.device)).L


def small_network():
    layers = [nn.Conv2d(3, 8, 3), nn.BatchNorm2d(8), nn.Tanh(), nn.Flatten(), nn.Linear(288, 10)]
    return nn.Sequential(*layers)


def training(device):
    model, x = small_network().to(device), torch.randn(4, 3, 8, 8).to(device)
    labels = torch.arange(4).to(device)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step():
        optimiser.zero_grad()
        loss = functional.cross_entropy(model(x), labels)
        loss.backward()
        optimiser.step()
        return [loss, model[0].weight, model[-1].weight]

    return step


def graph(device):
    step = trained(small_network, 4, 3, 8, 8)(device)
    if device == "cpu":
        return lambda: step()[:3]
    side, captured = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        step()
    with torch.cuda.graph(captured, stream=side):
        results = step()[:3]

    def replay():
        captured.replay()
        return results

    return replay


def sparse(device):
    matrix = torch.randn(24, 16).relu().to_sparse_csr().to(device)
    x = torch.randn(16, 8).to(device)
    return lambda: [matrix @ x]


WORKLOADS = {
    "linear": trained(lambda: nn.Linear(64, 32), 16, 64),
    "convolution": trained(lambda: nn.Conv2d(8, 16, 3, padding=1), 4, 8, 16, 16),
    "batch norm": trained(lambda: nn.BatchNorm2d(8), 4, 8, 16, 16),
    "attention": function(attention, 3, 2, 4, 64, 64),
    "lstm": trained(lambda: nn.LSTM(16, 32, 2), 6, 4, 16, pick=lambda output: output[0]),
    "fft": function(lambda x: torch.view_as_real(torch.fft.rfft2(x, norm="ortho")), 4, 16, 24),
    "cholesky": function(cholesky, 16, 16),
    "sparse": sparse,
    "compiled at run time": function(torch.special.erfcx, 64),
    "training": training,
    "graph": graph,
}


def prepared(name, device):
    torch.manual_seed(0)
    return WORKLOADS[name](device)


def on_host(results):
    return [each.detach().to("cpu", torch.float64, copy=True) for each in results]


def distance(found, expected):
    """The largest relative error of a whole tensor. NaN and a zero result count as far."""
    pairs = zip(found, expected, strict=True)
    errors = torch.stack([(a - b).norm() / b.norm() for a, b in pairs])
    return errors.nan_to_num(1e9, 1e9).max().item()


def repeat(*names):
    for name in names or WORKLOADS:
        step = prepared(name, "cuda")
        for _ in range(3):
            step()
        torch.cuda.current_stream().query()
        step()
        torch.cuda.current_stream().query()
        torch.cuda.synchronize()
        print(json.dumps({"name": name}), flush=True)
    with open("/proc/self/maps") as maps:
        files = sorted({line.split()[-1] for line in maps if ".so" in line})
    print(json.dumps({"name": "loaded", "files": files}))


def steps_a_second(step, seconds):
    step()
    torch.cuda.synchronize()
    start, count = time.perf_counter(), 0
    while time.perf_counter() < start + seconds:
        step()
        count += 1
    torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def measure(seconds, path):
    earlier, results = torch.load(path) if os.path.exists(path) else {}, {}
    for name in WORKLOADS:
        step = prepared(name, "cuda")
        found = results[name] = on_host(step())
        from_cpu = distance(found, on_host(prepared(name, "cpu")()))
        from_earlier = distance(found, earlier.get(name, found))
        rate = steps_a_second(step, float(seconds))
        print(f"result|{name}|{from_cpu:.7f}|{from_earlier:.7f}|{rate:.1f}", flush=True)
    if not earlier:
        torch.save(results, path)


if __name__ == "__main__":
    {"repeat": repeat, "measure": measure}[sys.argv[1]](*sys.argv[2:])
