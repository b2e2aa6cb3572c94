"""Measures SmolLM2-135M in Ollama on the software device, and in the same Ollama on the CPU."""

import argparse
import os
import statistics
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tools import vgpu
from tools.ollama import smollm
from tools.ollama.client import Rates
from tools.ollama.compare import require_offload
from tools.ollama.install import find_ollama
from tools.ollama.server import CPU_ONLY, ENGINES, Server, serve
from tools.project import progress, run_main

MODEL = "smollm2"
CORES = 2
STORY = "Once upon a time, in a small village at the edge of a great forest, there lived a"


@dataclass(frozen=True)
class Workload:
    kind: str = "Q8_0"
    engine: str = ENGINES[0]
    tokens: int = 32
    rounds: int = 3


@dataclass(frozen=True)
class Speeds:
    device: Rates
    cpu: Rates


def time_round(server: Server, workload: Workload, number: int) -> Rates:
    # Each prompt starts differently, or Ollama would take it from its cache.
    prompt = f"{number}. " + " ".join([STORY] * 3)
    return server.client.rates(MODEL, prompt, workload.tokens, CORES)


def median(rounds: list[Rates]) -> Rates:
    return Rates(
        prompt=statistics.median(rates.prompt for rates in rounds),
        decode=statistics.median(rates.decode for rates in rounds),
    )


def measure(workload: Workload) -> Speeds:
    """The two take turns on the same cores. A first round, which loads the model, is left out."""
    ollama = find_ollama(exact=False)
    gguf = smollm.fetch_gguf()
    pinned = ["taskset", "-c", ",".join(map(str, sorted(os.sched_getaffinity(0))[:CORES]))]
    launcher = [*pinned, *vgpu.run_with(backend="software")]
    progress(f"timing {smollm.REPOSITORY} in {workload.kind}, on the CPU and the software device")
    with tempfile.TemporaryDirectory(prefix="vgpu-speed-") as name:
        folder, store = Path(name), Path(name, "models")
        with (
            serve(ollama, [*pinned, *CPU_ONLY], folder / "cpu", store, workload.engine) as cpu,
            serve(ollama, launcher, folder / "vgpu", store, workload.engine) as device,
        ):
            cpu.client.create(MODEL, gguf, workload.kind)
            rounds = [
                Speeds(time_round(device, workload, number), time_round(cpu, workload, number))
                for number in range(1 + workload.rounds)
            ][1:]
            require_offload(device.log())
    return Speeds(median([one.device for one in rounds]), median([one.cpu for one in rounds]))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default=Workload.kind, choices=["F16", "Q8_0", "Q4_K_M"])
    parser.add_argument("--engine", default=Workload.engine, choices=ENGINES)
    parser.add_argument("--tokens", type=int, default=Workload.tokens)
    parser.add_argument("--rounds", type=int, default=Workload.rounds)
    workload = Workload(**vars(parser.parse_args()))
    if workload.tokens < 2 or workload.rounds < 1:
        parser.error("--tokens must be at least 2, and --rounds at least 1")
    speeds = measure(workload)
    print("tokens/s    device       CPU    ratio")
    for stage, device, cpu in [
        ("prompt", speeds.device.prompt, speeds.cpu.prompt),
        ("decode", speeds.device.decode, speeds.cpu.decode),
    ]:
        print(f"{stage:8}{device:10.1f}{cpu:10.1f}   1/{cpu / device:.1f}")
    return 0


if __name__ == "__main__":
    run_main("speed", main)
