"""A running guest. Its only ways out are a serial port and the devices that the caller adds."""

import contextlib
import itertools
import json
import os
import shutil
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.process import STOP_SECONDS, Logged, Process, background
from tools.project import HarnessError
from tools.vm.images import USER, Images
from tools.vm.relay import MOST_PAYLOAD, Kind, Relay, Stream

QEMU = "qemu-system-x86_64"
ROOT_USER = 0
BOOT_SECONDS = 400
COMMAND_SECONDS = 300
CONSOLE_LINES = 30


@dataclass(frozen=True)
class Command(Logged):
    """A shell command in the guest, whose output goes to a log on the host."""

    guest: "Guest"
    stream: Stream

    def status(self) -> int | None:
        return self.stream.status

    def send(self, text: str) -> None:
        self.guest.relay.write(self.stream, text.encode())

    def wait(self, seconds: float = COMMAND_SECONDS) -> int:
        self.stream.ended.wait(seconds)
        if self.stream.status is None:
            raise self.guest.failure(f"a command ran for {seconds:g} s:\n{self.output()}")
        return self.stream.status

    def signal(self, number: int) -> None:
        self.guest.relay.stop(self.stream, number)


class Guest:
    def __init__(self, qemu: Process, relay: Relay, monitor: Path) -> None:
        self.qemu = qemu
        self.relay = relay
        self.monitor = monitor
        self._numbers = itertools.count(1)

    def failure(self, what: str) -> HarnessError:
        return HarnessError(f"{what.rstrip()}\n{console_ending(self.qemu)}")

    def wait_for_boot(self) -> None:
        deadline = time.monotonic() + BOOT_SECONDS
        while not self.relay.ready.wait(0.1):
            broken = self.qemu.status() is not None or "Kernel panic" in self.qemu.output()
            if broken or time.monotonic() > deadline:
                raise self.failure("the guest did not boot")

    def reboot(self) -> None:
        """QEMU keeps running. systemd shuts down in order; without it, programs get no warning."""
        self.relay.reboot()
        self.wait_for_boot()

    def tell_qemu(self, command: str) -> None:
        """A command of QEMU's machine protocol, such as stop or cont."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.settimeout(COMMAND_SECONDS)
            monitor.connect(str(self.monitor))
            with monitor.makefile() as lines:
                replies = (r for r in map(json.loads, lines) if "return" in r or "error" in r)
                for name in ("qmp_capabilities", command):
                    monitor.sendall(json.dumps({"execute": name}).encode())
                    if "error" in (reply := next(replies)):
                        raise self.failure(f"QEMU refused {name}: {reply['error']}")

    @contextlib.contextmanager
    def start(self, script: str, user: int = USER) -> Iterator[Command]:
        """Runs script for the length of a with block, and then ends its process group."""
        log = self.qemu.log.with_name(f"command-{next(self._numbers)}.log")
        with log.open("wb", buffering=0) as output:
            stream = self.relay.open(Kind.RUN, user, script.encode(), output.write)
            try:
                yield Command(log, self, stream)
            finally:
                for number in (signal.SIGTERM, signal.SIGKILL):
                    self.relay.stop(stream, number)
                    stream.ended.wait(STOP_SECONDS)
                stream.deliver = len

    def attempt(self, script: str, user: int = USER) -> tuple[int, str]:
        """The exit status and the output."""
        with self.start(script, user) as command:
            return command.wait(), command.output()

    def run(self, script: str, user: int = USER) -> str:
        """The output of a script that must succeed."""
        status, output = self.attempt(script, user)
        if status != 0:
            raise self.failure(f'"{script}" ended with status {status}:\n{output}')
        return output

    @contextlib.contextmanager
    def forward(self, port: int) -> Iterator[int]:
        """Yields a port on this machine's loopback that leads to port on the guest's."""
        with socket.create_server(("127.0.0.1", 0)) as server:
            threading.Thread(target=self._accept, args=(server, port), daemon=True).start()
            try:
                yield server.getsockname()[1]
            finally:
                server.shutdown(socket.SHUT_RDWR)

    def _accept(self, server: socket.socket, port: int) -> None:
        with contextlib.suppress(OSError):
            while True:
                client = server.accept()[0]
                threading.Thread(target=self._carry, args=(client, port), daemon=True).start()

    def _carry(self, client: socket.socket, port: int) -> None:
        def deliver(data: bytes) -> None:
            return client.sendall(data) if data else client.shutdown(socket.SHUT_WR)

        stream = self.relay.open(Kind.CONNECT, port, b"", deliver)
        with client, contextlib.suppress(OSError):
            while data := client.recv(MOST_PAYLOAD):
                self.relay.write(stream, data)
        self.relay.stop(stream)


def console_ending(qemu: Process) -> str:
    lines = qemu.output().splitlines()[-CONSOLE_LINES:]
    return "\n".join([f"The guest's console, {qemu.log}, ends:", *lines])


def accelerator() -> str:
    # Some cloud machines have a /dev/kvm with no hardware behind it, where a stock kernel hangs.
    in_hardware = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    usable = in_hardware and os.access("/dev/kvm", os.R_OK | os.W_OK)
    return os.environ.get("VGPU_VM_ACCEL") or ("kvm" if usable else "tcg")


def option_text(path: Path) -> str:
    return str(path).replace(",", ",,")


def qemu_command(
    images: Images, port: Path, kernel_options: str, processors: int
) -> list[str | Path]:
    accel = accelerator()
    # The emulated processor has no AVX, which is slow to emulate and which vgpu must not assume.
    command: list[str | Path] = [QEMU, "-accel", accel]
    command += [
        "-cpu",
        "host" if accel == "kvm" else "Nehalem",
        "-smp",
        str(processors),
        "-m",
        "2G",
    ]
    command += ["-nodefaults", "-no-user-config", "-nic", "none", "-display", "none"]
    command += ["-serial", "stdio", "-kernel", images.kernel, "-initrd", images.initramfs]
    # The timer check panics a guest that is starved of time while it boots.
    command += ["-append", f"console=ttyS0 quiet no_timer_check vgpu.test_guest {kernel_options}"]
    command += ["-chardev", f"socket,id=relay,path={option_text(port)}"]
    # These stay clear of the low slots, where vgpu's device goes.
    command += ["-device", "virtio-serial-pci,addr=10.0"]
    command += ["-device", "virtserialport,chardev=relay,name=relay"]
    for index, disk in enumerate(images.disks):
        access = "snapshot" if images.writable and index == 0 else "readonly"
        drive = f"id=disk{index},if=none,format=raw,{access}=on,file={option_text(disk)}"
        command += [
            "-drive",
            drive,
            "-device",
            f"virtio-blk-pci,drive=disk{index},addr=1{index + 1}",
        ]
    return command


def accept_qemu(listener: socket.socket, qemu: Process) -> socket.socket:
    listener.settimeout(0.1)
    while qemu.status() is None:
        with contextlib.suppress(TimeoutError):
            return listener.accept()[0]
    raise HarnessError(f"QEMU did not start:\n{qemu.output()}")


@contextlib.contextmanager
def boot(
    images: Images,
    logs: Path,
    devices: Sequence[str] = (),
    kernel_options: str = "",
    processors: int = 2,
) -> Iterator[Guest]:
    """Runs a guest for the length of a with block. devices are more arguments for QEMU."""
    if not shutil.which(QEMU):
        raise HarnessError(f'{QEMU} is missing. Run "scripts/setup.sh vm".')
    logs.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="vgpu-vm-") as folder,
        socket.socket(socket.AF_UNIX) as listener,
    ):
        listener.bind(f"{folder}/relay")
        listener.listen()
        command = qemu_command(images, Path(folder, "relay"), kernel_options, processors)
        monitor = Path(folder, "monitor")
        command += ["-qmp", f"unix:{option_text(monitor)},server=on,wait=off"]
        # QEMU ends with this process even if that is killed.
        bound = ["setpriv", "--pdeathsig", "KILL", *command, *devices]
        with background(bound, logs / "console.log") as qemu, accept_qemu(listener, qemu) as port:
            guest = Guest(qemu, Relay(port), monitor)
            guest.wait_for_boot()
            yield guest
