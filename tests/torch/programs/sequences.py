"""Recurrent networks and the CTC loss, forward and backward.

sequences.py compare    prints the distance of each from the CPU
sequences.py repeat     runs those with dropout and labels, with a stream query round the last time
"""

import json
import sys
import time

import torch
from torch import nn
from torch.nn import functional
from workloads import distance, on_host


def recurrent(kind, lengths=None, dtype=torch.float32, **options):
    def prepare(device):
        precision = dtype if device == "cuda" else torch.float32
        module = kind(6, 8, 2, **options).to(device, precision)
        x = torch.randn(5, 3, 6).to(device, precision).requires_grad_()

        def step():
            output, states = module(nn.utils.rnn.pack_padded_sequence(x, lengths) if lengths else x)
            results = [output.data if lengths else output]
            results += states if isinstance(states, tuple) else [states]
            loss = sum(each.sin().sum() for each in results)
            return [*results, *torch.autograd.grad(loss, [x, *module.parameters()])]

        return step

    return prepare


def ctc(labels_follow):
    def prepare(device):
        x = torch.randn(12, 3, 5).to(device).requires_grad_()
        given = [1, 1, 2, 4, 3, 2, 2, 2], [12, 12, 12], [4, 1, 3]
        home = device if labels_follow else "cpu"
        labels, *lengths = (torch.tensor(each, dtype=torch.int32).to(home) for each in given)

        def step():
            # Not the mean, for which PyTorch uploads the lengths and waits.
            loss = functional.ctc_loss(
                x.log_softmax(2),
                labels,
                *(lengths if labels_follow else given[1:]),
                reduction="sum",
            )
            assert ("Cudnn" in loss.grad_fn.next_functions[0][0].name()) == x.is_cuda
            return [loss, *torch.autograd.grad(loss, x)]

        return step

    return prepare


COMPARED = {
    "relu": recurrent(nn.RNN, nonlinearity="relu", bias=False),
    "tanh": recurrent(nn.RNN, batch_first=True),
    "gru": recurrent(nn.GRU, [5, 3, 1], bidirectional=True),
    "lstm": recurrent(nn.LSTM, [5, 5, 2], bidirectional=True, proj_size=4),
    "lstm that drops all": recurrent(nn.LSTM, dropout=1.0),
    "float16 lstm": recurrent(nn.LSTM, dtype=torch.float16),
    "ctc": ctc(labels_follow=False),
    "ctc with labels on the device": ctc(labels_follow=True),
}
REPEATED = {
    "dropout": recurrent(nn.LSTM, dropout=0.5, bidirectional=True),
    "gru": COMPARED["gru"],
    "ctc": COMPARED["ctc"],
}


def results_of(prepare, device):
    """As one tensor, since what is dropped has gradients of zero."""
    torch.manual_seed(0)
    return [torch.cat([each.flatten() for each in on_host(prepare(device)())])]


def compare():
    for name, prepare in COMPARED.items():
        found = distance(results_of(prepare, "cuda"), results_of(prepare, "cpu"))
        print(json.dumps({"name": name, "distance": found}), flush=True)


def repeat():
    for name, prepare in REPEATED.items():
        step = prepare("cuda")
        for _ in range(3):
            step()
        torch.cuda.current_stream().query()
        step()
        torch.cuda.current_stream().query()
        print(json.dumps({"name": name}), flush=True)


if __name__ == "__main__":
    {"compare": compare, "repeat": repeat}[sys.argv[1]]()
    torch.cuda.synchronize()
    # PyTorch aborts if its autograd thread still needs the GIL when Python ends.
    time.sleep(0.5)
