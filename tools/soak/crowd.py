"""The tenants' programs: starts them, kills them or their workers, and judges how each ends."""

import collections
import contextlib
import os
import random
import re
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from typing import IO

from tools.project import HarnessError, build_dir
from tools.soak.host import Host

CALL_FAILED = 3
# The exit statuses that each fate allows. A wrong result has its own, which none does.
ENDINGS: dict[str, list[int]] = {
    "left alone": [0],
    "killed": [-signal.SIGKILL],
    "lost its worker": [CALL_FAILED],
    "meant to be running": [],
}
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Program:
    tenant: str
    popen: "subprocess.Popen[bytes]"
    log: IO[bytes]

    def output(self) -> str:
        size = os.fstat(self.log.fileno()).st_size
        return os.pread(self.log.fileno(), size, 0).decode(errors="replace")

    def last_words(self) -> str:
        return self.output().lstrip(".").strip()

    def rounds(self) -> int:
        # The library's lines may come between the dots.
        return re.sub(r"vgpu: .*", "", self.output()).count(".")


class Crowd:
    def __init__(self, host: Host, chance: random.Random, pause_ms: int) -> None:
        self.host, self.chance, self.pause_ms = host, chance, pause_ms
        self.running: list[Program] = []
        self.endings: collections.Counter[str] = collections.Counter()
        self.rounds = 0
        self.paused: set[str] = set()  # tenants

    def start(self, tenant: str) -> None:
        environment = os.environ | {
            "LD_LIBRARY_PATH": str(build_dir() / "lib/vgpu/guest"),
            "VGPU_SERVER": self.host.servers[tenant],
        }
        seed = self.chance.getrandbits(32)
        log = tempfile.TemporaryFile()  # noqa: SIM115
        popen = subprocess.Popen(
            [build_dir() / "tests/soak_guest", str(seed), str(self.pause_ms)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
        )
        self.running.append(Program(tenant, popen, log))

    def judge(self, program: Program, fate: str) -> None:
        try:
            status: int | None = program.popen.wait(PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            status = None
        if status not in ENDINGS[fate]:
            ending = "hangs" if status is None else f"ended with status {status}"
            raise HarnessError(
                f"a program of {program.tenant} ({fate}) {ending}: {program.last_words()}"
            )
        self.endings[fate] += 1
        self.rounds += program.rounds()
        self.forget(program)

    def forget(self, program: Program) -> None:
        self.running.remove(program)
        program.log.close()
        if program.popen.stdin:
            program.popen.stdin.close()

    def finish(self, programs: list[Program]) -> None:
        for program in programs:
            if program.popen.stdin:
                program.popen.stdin.close()
        for program in list(programs):
            self.judge(program, "left alone")

    def awake(self) -> list[Program]:
        return [program for program in self.running if program.tenant not in self.paused]

    def await_first_rounds(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        for program in self.awake():
            while not program.rounds() and program.popen.poll() is None:
                if time.monotonic() > deadline:
                    raise HarnessError(f"a new program of {program.tenant} hangs")
                time.sleep(0.01)

    def strike(self) -> None:
        """Ends one program, at whatever point it has reached, and starts another in its place."""
        if not (awake := self.awake()):
            return
        program = self.chance.choice(awake)
        fate = self.chance.choice(["killed", "killed", "lost its worker", "lost its worker", ""])
        worker = self.host.workers().get(program.popen.pid) if fate == "lost its worker" else None
        if worker:
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, signal.SIGKILL)
            self.judge(program, fate)
        elif fate:
            program.popen.kill()
            self.judge(program, "killed")
        else:
            self.finish([program])
        self.start(program.tenant)

    def check_survivors(self) -> None:
        for program in [each for each in self.running if each.popen.poll() is not None]:
            self.judge(program, "meant to be running")
            self.start(program.tenant)

    def close(self) -> None:
        for program in list(self.running):
            program.popen.kill()
            program.popen.wait()
            self.forget(program)
