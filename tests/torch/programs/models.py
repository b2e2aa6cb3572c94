"""models.py MODEL_FOLDER NAME...: runs each on the GPU and the CPU, and prints their distance."""

import json
import sys
import traceback

import torch
from torch import nn
from torch.nn import functional
from torch.utils.data import DataLoader, TensorDataset
from workloads import WORKLOADS, distance, on_host, small_network

TEXT = "A virtual machine can share the graphics card of its host, as long as"


def distilgpt2(device):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    model = AutoModelForCausalLM.from_pretrained(sys.argv[1]).to(device)
    inputs = AutoTokenizer.from_pretrained(sys.argv[1])(TEXT, return_tensors="pt").to(device)
    with torch.no_grad():
        tokens = model.generate(**inputs, max_new_tokens=4, do_sample=False, pad_token_id=0)
        return [model(**inputs).logits, tokens]


def resnet18():
    from transformers import ResNetConfig, ResNetForImageClassification

    sizes = {"hidden_sizes": [64, 128, 256, 512], "depths": [2, 2, 2, 2]}
    return ResNetForImageClassification(ResNetConfig(layer_type="basic", num_labels=1000, **sizes))


def classify(device):
    with torch.no_grad():
        return [resnet18().eval().to(device)(torch.randn(1, 3, 224, 224).to(device)).logits]


def resnet18_gradients(device):
    model = resnet18().to(device)
    output = model(torch.randn(4, 3, 64, 64).to(device), labels=torch.arange(4).to(device))
    output.loss.backward()
    return [output.logits, torch.cat([each.grad.flatten() for each in model.parameters()])]


class Mixed(nn.Module):
    """Convolution, batch norm, attention and Linear."""

    def __init__(self):
        super().__init__()
        self.image = nn.Sequential(nn.Conv2d(3, 32, 3, bias=False), nn.BatchNorm2d(32), nn.GELU())
        self.encoder = nn.TransformerEncoderLayer(32, 2, 64, 0, "gelu", batch_first=True)
        self.head = nn.Linear(32, 10)

    def forward(self, x):
        return self.head(self.encoder(self.image(x).flatten(2).mT).mean(1))


def train(device, precision=None):
    """The losses, and how far the weights have moved. The CPU's are in float32 throughout."""
    model, x = Mixed().to(device), torch.randn(8, 3, 8, 8).to(device)
    before = nn.utils.parameters_to_vector(model.parameters()).clone()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    is_cast = device == "cuda" and precision is not None
    scaler = torch.amp.GradScaler(init_scale=256, enabled=is_cast and precision == torch.float16)
    losses = []
    for _ in range(5):
        optimiser.zero_grad()
        with torch.autocast("cuda", precision, enabled=is_cast):
            output = model(x)
            assert output.dtype == (precision if is_cast else torch.float32)
            losses.append(functional.cross_entropy(output, torch.arange(8, device=device)))
        scaler.scale(losses[-1]).backward()
        scaler.step(optimiser)
        scaler.update()
    assert losses[-1] < losses[0]
    return [torch.stack(losses), nn.utils.parameters_to_vector(model.parameters()) - before]


def replayed(device):
    model, inputs = small_network().eval().to(device), torch.randn(3, 4, 3, 8, 8).to(device)
    with torch.no_grad():
        outputs = [model(x) for x in inputs]
        if device == "cpu":
            return outputs
        graph, given = torch.cuda.CUDAGraph(), torch.zeros_like(inputs[0])
        with torch.cuda.graph(graph):
            output = model(given)
        for x, kept in zip(inputs, outputs, strict=True):
            given.copy_(x)
            graph.replay()
            kept.copy_(output)
    return outputs


def loaded(device):
    """Its workers are forked from a process that already holds pinned memory."""
    model, data = small_network().eval().to(device), TensorDataset(torch.randn(64, 3, 8, 8))
    loader = DataLoader(data, batch_size=8, num_workers=2, pin_memory=device == "cuda")
    loader.multiprocessing_context = "fork"
    outputs = []
    for _ in range(2):
        for (batch,) in loader:
            assert batch.is_pinned() == (device == "cuda")
            outputs.append(model(batch.to(device, non_blocking=True)))
    return outputs


def workload(name):
    return lambda device: WORKLOADS[name](device)()


CHECKS = {
    "distilgpt2": distilgpt2,
    "resnet18": classify,
    "resnet18 gradients": resnet18_gradients,
    "float32 training": train,
    "float16 autocast": lambda device: train(device, torch.float16),
    "bfloat16 autocast": lambda device: train(device, torch.bfloat16),
    "replayed graph": replayed,
    "data loader": loaded,
    **{name: workload(name) for name in WORKLOADS},
}


def results(name, device):
    torch.manual_seed(0)
    found = CHECKS[name](device)
    assert all(each.device.type == device for each in found)
    return on_host(found)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        try:
            report = {"distance": distance(results(name, "cuda"), results(name, "cpu"))}
        except Exception:
            report = {"error": traceback.format_exc()}
        print(json.dumps({"name": name, **report}), flush=True)
