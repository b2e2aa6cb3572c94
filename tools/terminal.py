"""Runs a program on a pseudo-terminal, and keeps what it draws there."""

import contextlib
import os
import re
import select
import signal
import struct
import subprocess
import termios
import time
from collections.abc import Iterator, Sequence
from fcntl import ioctl

from tools.project import HarnessError

HOME = "\x1b[H"
# The second screen and the hidden cursor: what switches each on, and what switches it off.
MODES = (("\x1b[?1049h", "\x1b[?1049l"), ("\x1b[?25l", "\x1b[?25h"))


class Terminal:
    def __init__(self, command: Sequence[str], columns: int, rows: int) -> None:
        self.outside, self.inside = os.openpty()
        self.set_size(columns, rows)
        self.settings = termios.tcgetattr(self.inside)
        self.written = b""
        environment = {**os.environ, "TERM": "xterm"}
        # As on a real terminal, whatever signals a background job or nohup has us ignore.
        self.popen = subprocess.Popen(
            ["env", "--default-signal", *command],
            stdin=self.inside,
            stdout=self.inside,
            stderr=self.inside,
            env=environment,
        )

    def set_size(self, columns: int, rows: int) -> None:
        self.columns, self.rows = columns, rows
        ioctl(self.outside, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def resize(self, columns: int, rows: int) -> None:
        self.set_size(columns, rows)
        self.popen.send_signal(signal.SIGWINCH)

    def type(self, keys: str) -> None:
        os.write(self.outside, keys.encode())

    def read(self) -> str:
        """All that the program has written so far."""
        while select.select([self.outside], [], [], 0)[0]:
            self.written += os.read(self.outside, 1 << 16)
        return self.written.decode(errors="replace").replace("\r", "")

    def frame(self) -> str:
        """The last picture that is surely whole, since the next has begun, with its styles."""
        frames = self.read().split(HOME)
        return frames[-2] if len(frames) > 2 else ""

    def text(self) -> str:
        return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self.frame())

    def wait_for(self, text: str, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while text not in self.read() and text not in self.text():
            if self.popen.poll() is not None or time.monotonic() > deadline:
                raise HarnessError(f"{text!r} did not appear. The end is:\n{self.read()[-2000:]}")
            time.sleep(0.01)

    def finish(self) -> int:
        while self.popen.poll() is None:
            self.read()
            time.sleep(0.01)
        return self.popen.returncode

    def is_as_found(self) -> bool:
        written = self.read()
        restored = all(written.rfind(on) <= written.rfind(off) for on, off in MODES)
        return restored and termios.tcgetattr(self.inside) == self.settings


@contextlib.contextmanager
def open_terminal(command: Sequence[str], columns: int = 80, rows: int = 24) -> Iterator[Terminal]:
    terminal = Terminal(command, columns, rows)
    try:
        yield terminal
    finally:
        terminal.popen.kill()
        terminal.popen.wait()
        os.close(terminal.outside)
        os.close(terminal.inside)
