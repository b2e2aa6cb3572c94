"""How fast Ollama runs SmolLM2-135M in Q8_0 on the software device, and on the CPU."""

import os
from dataclasses import dataclass

from tools import vgpu
from tools.bench.figures import Figure, Result
from tools.bench.stage import Stage
from tools.ollama import smollm
from tools.ollama.client import Rates
from tools.ollama.compare import require_offload
from tools.ollama.install import find_ollama
from tools.ollama.server import CPU_ONLY, Server, serve

MODEL, KIND = "smollm2", "Q8_0"
CORES = 2
TOKENS = 32
STORY = "Once upon a time, in a small village at the edge of a great forest, there lived a"


@dataclass(frozen=True)
class Round:
    device: Rates
    cpu: Rates


def ask(server: Server, number: int) -> Rates:
    # Each prompt starts differently, or Ollama would take it from its cache.
    return server.client.rates(MODEL, " ".join([f"{number}.", *[STORY] * 3]), TOKENS, CORES)


def run_rounds(stage: Stage, disabled: str) -> list[Round]:
    """The two take turns on the same cores. A first round, which loads the model, is left out."""
    ollama = stage.once("ollama", lambda: find_ollama(exact=True))
    folder, store = stage.folder(), stage.once("store of real models", stage.folder)
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:CORES]))
    pinned = ["taskset", "--cpu-list", cores]
    launcher = [*pinned, "env", f"VGPU_DISABLE={disabled}", *vgpu.run_with(backend="software")]
    with (
        serve(ollama, [*pinned, *CPU_ONLY], folder / "cpu", store) as cpu,
        serve(ollama, launcher, folder / "vgpu", store) as device,
    ):
        stage.once(MODEL, lambda: cpu.client.create(MODEL, smollm.fetch_gguf(), KIND))
        numbers = range(1 + len(stage.rounds))
        rounds = [Round(ask(device, number), ask(cpu, number)) for number in numbers]
        require_offload(device.log())
    return rounds[1:]


def figure(rates: list[float]) -> Figure:
    times = Figure.of([1 / rate for rate in rates], "s")
    return Figure(1 / times.median, 1 / times.p99, "tokens/s", times.samples)


def model_speed(stage: Stage, phase: str, disabled: str = "") -> Result:
    """phase is a field of Rates, and disabled is the device's VGPU_DISABLE."""
    rounds = stage.once((MODEL, disabled), lambda: run_rounds(stage, disabled))
    return Result(
        figure([getattr(each.device, phase) for each in rounds]),
        figure([getattr(each.cpu, phase) for each in rounds]),
    )
