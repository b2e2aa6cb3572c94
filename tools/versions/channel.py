"""Either end of a channel, for tests that stand between a guest and its worker, or pose as one."""

import contextlib
import ctypes
import mmap
import os
import socket
import struct
from collections.abc import Iterator

from tools.project import HarnessError

KIB, MIB = 1 << 10, 1 << 20
MAGIC = b"vgpu-ch1"
GRANT = struct.Struct("<8sQQI20x464s")
PRIVATE_ARENA = 2
SYS_FUTEX, FUTEX_WAKE = 202, 1
ARENA_OFFSET = 2 * MIB
RINGS = {"command": (MIB, MIB), "reply": (512 * KIB, 512 * KIB), "urgent": (256 * KIB, 256 * KIB)}


class Channel:
    """Its messages must be few and small: it never wraps around a ring."""

    def __init__(self, link: socket.socket, fd: int, offset: int, size: int, flags: int) -> None:
        self.link, self.size, self.flags = link, size, flags
        self.memory = mmap.mmap(fd, min(size, 32 * MIB), offset=offset)
        os.close(fd)
        self.positions = dict.fromkeys(RINGS, 0)

    @classmethod
    def request(cls, address: str) -> "Channel":
        link = socket.socket(socket.AF_UNIX)
        link.settimeout(60)
        link.connect(address.removeprefix("unix:"))
        link.send(MAGIC)
        grant, fds, _, _ = socket.recv_fds(link, GRANT.size, 1)
        magic, offset, size, flags, refusal = GRANT.unpack(grant)
        if magic != MAGIC or not fds:
            raise HarnessError(f"vgpud gave no channel: {magic!r} {refusal.rstrip(bytes(1))!r}")
        return cls(link, fds[0], offset, size, flags)

    @classmethod
    def grant(cls, link: socket.socket, size: int, flags: int) -> "Channel":
        fd = os.memfd_create("channel")
        os.ftruncate(fd, size)
        socket.send_fds(link, [GRANT.pack(MAGIC, 0, size, flags, b"")], [fd])
        return cls(link, fd, 0, size, flags)

    def close(self) -> None:
        self.link.close()
        self.memory.close()

    def control(self, ring: str) -> memoryview:
        """The ring's words: its head is number 0, and its tail 32. Each access is a single one."""
        start = list(RINGS).index(ring) * 384
        return memoryview(self.memory)[start : start + 384].cast("I")

    def send(self, ring: str, message: bytes) -> None:
        offset, size = RINGS[ring]
        frame = struct.pack("<I", len(message)) + message
        start = offset + self.positions[ring]
        self.positions[ring] += len(frame)
        if self.positions[ring] > size:
            raise HarnessError(f"the {ring} ring is full. Make the scene shorter.")
        self.memory[start : start + len(frame)] = frame
        self.control(ring)[0] = self.positions[ring]
        # Both doorbells, whichever the peer may listen for.
        head = ctypes.c_uint32.from_buffer(self.control(ring))
        ctypes.CDLL(None).syscall(SYS_FUTEX, ctypes.c_void_p(ctypes.addressof(head)), FUTEX_WAKE, 1)
        with contextlib.suppress(OSError):
            self.link.send(bytes(1), socket.MSG_DONTWAIT)

    def receive(self, ring: str) -> Iterator[bytes]:
        while self.control(ring)[0] > self.positions[ring]:
            start = RINGS[ring][0] + self.positions[ring]
            (length,) = struct.unpack_from("<I", self.memory, start)
            message = self.memory[start + 4 : start + 4 + length]
            self.positions[ring] += 4 + length
            self.control(ring)[32] = self.positions[ring]
            yield message

    def peer_is_gone(self) -> bool:
        """Takes a millisecond to find out, which paces the caller."""
        self.link.settimeout(0.001)
        try:
            return not self.link.recv(4096)
        except TimeoutError:
            return False
        except ConnectionError:
            return True

    def arena(self, offset: int, size: int) -> bytes:
        return self.memory[ARENA_OFFSET + offset : ARENA_OFFSET + offset + size]

    def set_arena(self, offset: int, data: bytes) -> None:
        self.memory[ARENA_OFFSET + offset : ARENA_OFFSET + offset + len(data)] = data
