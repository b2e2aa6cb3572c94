"""Carries commands and connections to a guest over one serial port. guest/relay.c is its peer."""

import contextlib
import enum
import itertools
import socket
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

HEADER = struct.Struct("<4i")
MOST_PAYLOAD = 32768
LOST = -1000
"""The status of a stream whose guest was killed or rebooted."""


class Kind(enum.IntEnum):
    READY = 0
    RUN = 1
    CONNECT = 2
    DATA = 3
    STOP = 4
    ENDED = 5
    REBOOT = 6


@dataclass
class Stream:
    id: int
    deliver: Callable[[bytes], object]
    """Is given each piece of output, and then no bytes at the end."""
    status: int | None = None
    ended: threading.Event = field(default_factory=threading.Event)


class Relay:
    def __init__(self, port: socket.socket) -> None:
        self.ready = threading.Event()
        self._port = port
        self._ids = itertools.count(1)
        self._streams: dict[int, Stream] = {}
        self._sending = threading.Lock()
        threading.Thread(target=self._receive, daemon=True).start()

    def open(
        self, kind: Kind, value: int, payload: bytes, deliver: Callable[[bytes], object]
    ) -> Stream:
        stream = Stream(next(self._ids), deliver)
        self._streams[stream.id] = stream
        self._send(kind, stream.id, value, payload)
        return stream

    def write(self, stream: Stream, data: bytes) -> None:
        for start in range(0, len(data), MOST_PAYLOAD):
            self._send(Kind.DATA, stream.id, 0, data[start : start + MOST_PAYLOAD])

    def stop(self, stream: Stream, signal: int = 0) -> None:
        self._send(Kind.STOP, stream.id, signal)

    def reboot(self) -> None:
        # Nothing more may be sent until the next boot, which would read half a frame.
        self._end_all()
        self.ready.clear()
        self._port.sendall(HEADER.pack(Kind.REBOOT, 0, 0, 0))

    def _send(self, kind: Kind, stream_id: int, value: int, payload: bytes = b"") -> None:
        try:
            with self._sending:
                if stream_id in self._streams:
                    self._port.sendall(HEADER.pack(kind, stream_id, value, len(payload)) + payload)
        except OSError:
            self._end_all()

    def _end(self, stream_id: int, status: int) -> None:
        if stream := self._streams.pop(stream_id, None):
            with contextlib.suppress(OSError):
                stream.deliver(b"")
            stream.status = status
            stream.ended.set()

    def _end_all(self) -> None:
        with self._sending:
            for stream_id in list(self._streams):
                self._end(stream_id, LOST)

    def _receive(self) -> None:
        with contextlib.suppress(OSError), self._port.makefile("rb") as port:
            while len(header := port.read(HEADER.size)) == HEADER.size:
                kind, stream_id, value, length = HEADER.unpack(header)
                payload = port.read(length)
                if kind == Kind.READY:
                    self.ready.set()
                elif kind == Kind.ENDED:
                    self._end(stream_id, value)
                elif stream := self._streams.get(stream_id):
                    with contextlib.suppress(OSError):
                        stream.deliver(payload)
        self._end_all()
