"""Decides whether a device gives the CPU's numbers."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from tools.ollama.client import Client, Generation, Step
from tools.ollama.log import Log
from tools.project import HarnessError

TOP = 5


def tolerance(kind: str) -> float:
    """GPU kernels quantise activations differently from the CPU's, which F16 is spared."""
    return 0.15 if kind == "F16" else 0.5


def difference(one: Step, other: Step) -> float:
    """The largest gap in logprob over the tokens that are in either side's top five.

    Near-ties may change places, so each token is looked up by name in the other side's much longer
    list. One that is missing even there counts as infinitely far off.
    """
    tokens = {*list(one.logprobs)[:TOP], *list(other.logprobs)[:TOP]}
    gaps = [abs(one.logprobs.get(t, math.nan) - other.logprobs.get(t, math.nan)) for t in tokens]
    return max((math.inf if math.isnan(gap) else gap for gap in gaps), default=math.inf)


@dataclass(frozen=True)
class Comparison:
    device: Generation
    differences: list[float]
    """One for each of the device's tokens, up to the first that is out of tolerance."""
    same_tokens: int
    tolerance: float

    @property
    def largest(self) -> float:
        return max(self.differences, default=math.inf)

    @property
    def agrees(self) -> bool:
        return self.largest <= self.tolerance

    def __str__(self) -> str:
        return (
            f"{self.same_tokens} of {len(self.differences)} tokens are the CPU's choice; the top "
            f"five logprobs differ by at most {self.largest:.3f} (limit {self.tolerance})"
        )


def follow(
    device: Generation, cpu: Callable[[str, int], Generation], tokens: int, limit: float
) -> Comparison:
    """Compares each of the device's steps with the CPU's step after the same text.

    cpu(text, count) generates count tokens after the prompt and text. When a near-tie sends the
    CPU another way, it starts again from the device's text, so that no step goes unchecked.
    """
    differences: list[float] = []
    same_tokens = 0
    ahead: list[Step] = []
    for index, step in enumerate(device.steps):
        if not ahead:
            reference = cpu("".join(s.token for s in device.steps[:index]), tokens - index)
            if reference.prompt_tokens != device.prompt_tokens + index:
                raise HarnessError("the CPU split the device's text into other tokens")
            ahead = list(reference.steps)
        expected = ahead.pop(0) if ahead else Step("", {})
        differences.append(difference(step, expected))
        if step.token == expected.token:
            same_tokens += 1
        else:
            ahead = []
        if differences[-1] > limit:
            return Comparison(device, differences, same_tokens, limit)
    if ahead:
        # The device ended its answer where the CPU goes on.
        differences.append(math.inf)
    return Comparison(device, differences, same_tokens, limit)


def compare(device: Client, cpu: Client, model: str, prompt: str, tokens: int) -> Comparison:
    """Asks both servers, and makes sure that each ran the model where it was meant to."""
    generation = device.generate(model, prompt, tokens)
    if device.gpu_bytes(model) == 0:
        raise HarnessError(f"the run under test kept {model} on the CPU")

    def ask_cpu(text: str, count: int) -> Generation:
        reference = cpu.generate(model, prompt + text, count)
        if cpu.gpu_bytes(model) != 0:
            raise HarnessError(f"the reference run put {model} on a GPU")
        return reference

    return follow(generation, ask_cpu, tokens, tolerance(cpu.kind_of(model)))


def require_offload(log: Log) -> int:
    """Returns the last model's number of layers, all of which must be on a CUDA device."""
    if log.library() != "CUDA":
        raise HarnessError(f"Ollama found no CUDA device: {log.device_line()}")
    on_gpu, layers = log.offloaded()
    if on_gpu != layers:
        raise HarnessError(f"Ollama offloaded only {on_gpu} of {layers} layers")
    return layers
