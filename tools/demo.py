"""Runs a real model in unmodified Ollama through vgpu, and checks its numbers against the CPU's."""

import argparse
import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from tools import vgpu
from tools.ollama import smollm
from tools.ollama.compare import Comparison, compare, require_offload
from tools.ollama.install import find_ollama
from tools.ollama.server import CPU_ONLY, ENGINES, Server, serve
from tools.project import HarnessError, build_dir, progress, run_main

MODEL = "smollm2"

Starter = Callable[[argparse.Namespace, Path, Path, Path], AbstractContextManager[Server]]
"""Starts the server under test, given Ollama's program, a folder for logs, and the models."""


def make_parser(description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--question", default="Why is the sky blue?")
    parser.add_argument("--tokens", type=int, default=40, help="the longest answer (default: 40)")
    parser.add_argument("--engine", default=ENGINES[0], choices=ENGINES)
    parser.add_argument("--backend", default="auto", choices=["auto", "nvidia", "software", "null"])
    return parser


def parse_arguments(parser: argparse.ArgumentParser) -> argparse.Namespace:
    arguments = parser.parse_args()
    if arguments.tokens < 1:
        parser.error("--tokens must be at least 1")
    return arguments


def serve_here(
    arguments: argparse.Namespace, ollama: Path, folder: Path, store: Path
) -> AbstractContextManager[Server]:
    launcher = vgpu.run_with(backend=arguments.backend)
    return serve(ollama, launcher, folder, store, arguments.engine)


def ask(arguments: argparse.Namespace, device: Server, cpu: Server) -> Comparison:
    print(*vgpu.messages(device.log().text), device.log().device_line(), sep="\n", flush=True)
    if device.log().library() != "CUDA":
        raise HarnessError(f"Ollama found no CUDA device. See {device.process.log}.")
    progress(f"asking {smollm.REPOSITORY}")
    prompt = smollm.chat_prompt(arguments.question)
    return compare(device.client, cpu.client, MODEL, prompt, arguments.tokens)


def demonstrate(arguments: argparse.Namespace, name: str, start: Starter) -> bool:
    ollama = find_ollama(exact=False)
    gguf = smollm.fetch_gguf()
    folder = build_dir() / name
    shutil.rmtree(folder, ignore_errors=True)
    store = folder / "models"

    progress(f"starting {ollama} serve on the CPU, and through vgpu; the logs are under {folder}")
    with serve(ollama, CPU_ONLY, folder / "cpu", store, arguments.engine) as cpu:
        cpu.client.create(MODEL, gguf)
        with start(arguments, ollama, folder / "vgpu", store) as device:
            result = ask(arguments, device, cpu)
            log = device.log()

    print(f"\nQuestion   {arguments.question}")
    print(f"Answer     {result.device.text}")
    print(f"Discovery  {log.discovery_seconds():.2f} s")
    print(f"Offloaded  all {require_offload(log)} layers")
    print(f"Speed      {result.device.tokens_per_second:.1f} tokens/s")
    print(f"CPU run    {'agrees' if result.agrees else 'DISAGREES'}: {result}")
    return result.agrees


def main() -> int:
    return 0 if demonstrate(parse_arguments(make_parser(__doc__)), "demo", serve_here) else 1


if __name__ == "__main__":
    run_main("demo", main)
