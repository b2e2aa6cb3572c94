"""Measures what an idle VM with a loaded model costs its host, with vgpu and without."""

import argparse
import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path

from tools.ollama import seeded
from tools.ollama.compare import require_offload
from tools.ollama.install import find_ollama
from tools.ollama.server import CPU_ONLY, ENGINES, Server, serve
from tools.project import HarnessError, build_dir, progress, run_main
from tools.vm.images import build_images
from tools.vm.link import agent, prepare_host
from tools.vm.machine import Guest, accelerator, boot
from tools.vm.ollama import STORE, THROUGH_VGPU, serve_in

MODEL = seeded.model_name("F16", 64)
SETTLING_SECONDS = 10
KEEP_LOADED = ("env", "OLLAMA_KEEP_ALIVE=-1")


def cpu_seconds(pids: list[int]) -> float:
    ticks = 0
    for pid in pids:
        user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")


def percent_of_a_core(groups: Mapping[str, list[int]], seconds: float) -> dict[str, float]:
    time.sleep(SETTLING_SECONDS)
    before, start = {name: cpu_seconds(pids) for name, pids in groups.items()}, time.monotonic()
    time.sleep(seconds)
    elapsed = time.monotonic() - start
    return {name: (cpu_seconds(groups[name]) - before[name]) / elapsed * 100 for name in groups}


def load_model(server: Server) -> None:
    server.client.generate(MODEL, seeded.prompt(5), 4)


def idle_without_vgpu(guest: Guest, engine: str, seconds: float) -> float:
    with serve_in(guest, [*KEEP_LOADED, *CPU_ONLY], engine) as server:
        load_model(server)
        return percent_of_a_core({"QEMU": [guest.qemu.popen.pid]}, seconds)["QEMU"]


def measure(folder: Path, engine: str, seconds: float) -> tuple[float, dict[str, float]]:
    ollama, store = find_ollama(exact=False), folder / "models"
    with serve(ollama, CPU_ONLY, folder, store) as cpu:
        seeded.write_model(folder / "model.gguf", 64)
        cpu.client.create(MODEL, folder / "model.gguf")
    images = build_images(folder / "images", {STORE: store}, ollama)
    with prepare_host() as host, boot(images, folder, host.qemu_arguments()) as guest:
        progress(f"idling for {seconds:g} s with the model on the guest's CPU")
        baseline = idle_without_vgpu(guest, engine, seconds)
        progress(f"idling for {seconds:g} s with the model on the host's device")
        with (
            host.daemon(folder / "vgpud.log") as daemon,
            agent(guest),
            serve_in(guest, [*KEEP_LOADED, *THROUGH_VGPU], engine) as server,
        ):
            load_model(server)
            require_offload(server.log())
            workers = daemon.children()
            groups = {
                "vgpud": [daemon.popen.pid],
                "worker": workers,
                "QEMU": [guest.qemu.popen.pid],
            }
            costs = percent_of_a_core(groups, seconds)
            if not workers or daemon.children() != workers:
                raise HarnessError(f"the model did not stay loaded. See {daemon.log}.")
    return baseline, costs


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.vm.idle", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="for each side (default: 60)")
    parser.add_argument("--engine", default=ENGINES[0], choices=ENGINES)
    arguments = parser.parse_args()
    if arguments.seconds < 1:
        parser.error("--seconds must be at least 1")
    folder = build_dir() / "bench-idle"
    shutil.rmtree(folder, ignore_errors=True)
    baseline, costs = measure(folder, arguments.engine, arguments.seconds)
    print(f"\nPercent of one host core ({accelerator()})")
    rows = {"QEMU without vgpu": baseline, **costs, "added by vgpu": sum(costs.values()) - baseline}
    for name, percent in rows.items():
        print(f"{name:<18} {percent:5.2f}")
    return 0


if __name__ == "__main__":
    run_main("bench-idle", main)
