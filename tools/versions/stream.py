"""Records what a guest and its worker say, and plays the guest's part again to another worker.

A recording has one line for each event, in the order in which they happened:

    command|urgent|reply NAME HEX     a message on that ring; a reply is named after its call
    put|see OFFSET HEX                bytes in a shared arena: the guest wrote them, or found them

In HEX, "+N" at the end repeats the last byte N more times.
"""

import contextlib
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tools import vgpu
from tools.project import HarnessError
from tools.versions.channel import MIB, Channel
from tools.versions.layout import Layouts, header, split

PATIENCE = 60
# The starts of the bulk area and of the pinned heap.
WATCHED = (0, 16 * MIB)
WATCHED_SIZE = 256

# These depend on the machine, the moment or the release, so only their calls' success is checked.
VARYING = {
    "hello": {"driver_version", "driver_release", "nvml_release"},
    "claim_addresses": {"window"},
    "failure": {"explanation"},
    "device_describe": {"name", "uuid", "total_memory", "attributes"},
    "device_memory": {"total", "free", "used"},
    "device_metric": {"value"},
    "device_processes": {"processes"},
    "event_elapsed": {"milliseconds"},
    "memory_info": {"free", "total"},
    "memory_allocate": {"address"},
    "address_reserve": {"address"},
    "module_global": {"address"},
    "module_function": {"attributes"},
    "function_occupancy": {"blocks"},
    "blas_create": {"version"},
}


@contextlib.contextmanager
def host(shared_arena: bool, log: Path) -> Iterator[str]:
    """The address of a vgpud on the software device."""
    before = dict(os.environ)
    os.environ["VGPU_DISABLE"] = "" if shared_arena else "zero-copy"
    with contextlib.ExitStack() as stack:
        try:
            daemon = stack.enter_context(vgpu.daemon("software", log))
        finally:
            os.environ.clear()
            os.environ.update(before)
        yield daemon.address


def has_shared_arena(scene: str) -> bool:
    return scene.startswith("shared-")


def to_hex(data: bytes) -> str:
    kept = len(data.rstrip(data[-1:])) + 1
    return f"{data[:kept].hex()}+{len(data) - kept}" if len(data) - kept > 1024 else data.hex()


def from_hex(text: str) -> bytes:
    digits, _, repeats = text.partition("+")
    data = bytes.fromhex(digits)
    return data + data[-1:] * int(repeats or 0)


def tap(guest: Channel, worker: Channel, layouts: Layouts, shared: bool) -> Iterator[str]:
    calls: dict[int, str] = {}
    known = dict.fromkeys(WATCHED if shared else (), bytes(WATCHED_SIZE))

    def mirror(event: str, source: Channel, target: Channel) -> Iterator[str]:
        for offset, before in known.items():
            data = source.arena(offset, WATCHED_SIZE)
            if data != before and target.arena(offset, WATCHED_SIZE) == before:
                known[offset] = data
                target.set_arena(offset, data)
                if any(data):
                    yield f"{event} {offset} {data[: (len(data.rstrip(bytes(1))) + 3) & ~3].hex()}"

    while not guest.peer_is_gone():
        for ring in ("command", "urgent"):
            for message in guest.receive(ring):
                yield from mirror("put", guest, worker)
                number, tag = header(message)
                calls[tag] = layouts[number]["name"]
                yield f"{ring} {calls[tag]} {to_hex(message)}"
                worker.send(ring, message)
        for message in worker.receive("reply"):
            number, tag = header(message)
            yield f"reply {layouts[number]['name'] if number else calls[tag]} {message.hex()}"
            if not number:
                yield from mirror("see", worker, guest)
            guest.send("reply", message)
        if worker.peer_is_gone():
            raise HarnessError("the worker ended during the recording")


def record(command: list[str], server: str, layouts: Layouts, shared: bool) -> list[str]:
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/tap")
        listener.listen()
        listener.settimeout(PATIENCE)
        environment = {**os.environ, "VGPU_SERVER": f"unix:{folder}/tap"}
        with (
            contextlib.closing(Channel.request(server)) as worker,
            subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as program,
            contextlib.closing(
                Channel.grant(listener.accept()[0], worker.size, worker.flags)
            ) as guest,
        ):
            lines = list(tap(guest, worker, layouts, shared))
    if program.returncode:
        raise HarnessError(f"{' '.join(command)} failed, so it is not worth recording")
    return lines


class Replay:
    """A later worker may place memory elsewhere, so addresses are translated as they are sent."""

    def __init__(self, worker: Channel, layouts: Layouts) -> None:
        self.worker = worker
        self.layouts = {layout["name"]: layout for layout in layouts.values()}
        self.arrived: list[bytes] = []
        self.requests: dict[int, dict[str, bytes]] = {}
        self.moves: list[tuple[range, int]] = []

    def send(self, ring: str, name: str, message: bytes) -> None:
        self.requests[header(message)[1]] = split(self.layouts[name]["request"], message[6:])
        moved = bytearray(message)
        for at in range(6, len(message) - 7):
            value = int.from_bytes(message[at : at + 8], "little")
            for addresses, distance in self.moves:
                if value in addresses:
                    moved[at : at + 8] = (value + distance).to_bytes(8, "little")
        self.worker.send(ring, bytes(moved))

    def await_like(self, name: str, recorded: bytes) -> bytes:
        deadline, gone = time.monotonic() + PATIENCE, False
        while True:
            self.arrived += self.worker.receive("reply")
            for message in self.arrived:
                if header(message) == header(recorded):
                    self.arrived.remove(message)
                    return message
            if gone or time.monotonic() > deadline:
                raise HarnessError(f"{name}: it never came, and these did: {self.arrived}")
            gone = self.worker.peer_is_gone()

    def fields(self, name: str, message: bytes) -> dict[str, bytes]:
        if header(message)[0]:
            return split(self.layouts[name]["request"], message[6:])
        status = message[6:10]
        reply = {} if any(status) else split(self.layouts[name]["reply"], message[10:])
        return {"status": status, **reply}

    def expect(self, name: str, recorded: bytes) -> None:
        then, now = self.fields(name, recorded), self.fields(name, self.await_like(name, recorded))
        for field, value in then.items():
            if field not in VARYING.get(name, ()) and now.get(field) != value:
                raise HarnessError(f"{name}: its {field} was {value.hex()}, and now: {now}")
        if "address" in then:
            size = then.get("size") or self.requests[header(recorded)[1]]["size"]
            old, new, length = (
                int.from_bytes(value, "little") for value in (then["address"], now["address"], size)
            )
            self.moves.append((range(old, old + length), new - old))

    def play(self, line: str) -> None:
        event, name, digits = line.split()
        data = from_hex(digits)
        if event == "put":
            self.worker.set_arena(int(name), data)
        elif event == "see":
            if (found := self.worker.arena(int(name), len(data))) != data:
                raise HarnessError(f"the arena held {digits}, and now {found.hex()}")
        elif event == "reply":
            self.expect(name, data)
        else:
            self.send(event, name, data)


def replay(lines: list[str], server: str, layouts: Layouts) -> None:
    """Raises an error at the first answer that differs from the recorded one."""
    with contextlib.closing(Channel.request(server)) as worker:
        player = Replay(worker, layouts)
        for line in lines:
            player.play(line)
        if player.arrived:
            raise HarnessError(f"the worker also sent {player.arrived}")
