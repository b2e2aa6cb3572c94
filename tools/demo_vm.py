"""Runs a real model in unmodified Ollama in a VM, on the host's device, and checks its numbers."""

import argparse
import contextlib
from collections.abc import Iterator
from pathlib import Path

from tools.demo import demonstrate, make_parser, parse_arguments
from tools.ollama.server import Server
from tools.project import progress, run_main
from tools.vm.images import MODULE, build_images
from tools.vm.link import agent, prepare_host
from tools.vm.machine import ROOT_USER, accelerator, boot
from tools.vm.ollama import STORE, THROUGH_VGPU, serve_in


@contextlib.contextmanager
def serve_in_vm(
    arguments: argparse.Namespace, ollama: Path, folder: Path, store: Path
) -> Iterator[Server]:
    backend = arguments.backend
    if backend == "auto":
        backend = "nvidia" if Path("/proc/driver/nvidia").exists() else "software"
    images = build_images(folder / "images", {STORE: store}, ollama, arguments.module)
    progress(f"booting {images.kernel.name} under QEMU ({accelerator()}), with no network device")
    with (
        prepare_host() as host,
        host.daemon(folder / "vgpud.log", backend) as daemon,
        boot(images, folder, host.qemu_arguments()) as guest,
    ):
        if arguments.module:
            guest.run(f"insmod {MODULE}", ROOT_USER)
        with agent(guest) as running:
            running.wait_for("using pci:.*\n")
            print(daemon.output(), running.output(), sep="", end="", flush=True)
            progress(f"starting Ollama in the guest, as {guest.run('id').split()[0]}")
            with serve_in(guest, THROUGH_VGPU, arguments.engine) as server:
                yield server


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--module", action="store_true", help="load the guest module first")
    return 0 if demonstrate(parse_arguments(parser), "demo-vm", serve_in_vm) else 1


if __name__ == "__main__":
    run_main("demo-vm", main)
