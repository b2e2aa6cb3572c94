"""The tenants' programs: starts them, kills them or their workers, and judges how each ends."""

import collections
import contextlib
import os
import random
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from typing import IO

from tools.project import HarnessError, build_dir
from tools.soak.host import Host

# The exit statuses that each fate allows. 3 is a failed call; a wrong result is 4.
ENDINGS: dict[str, list[int]] = {
    "left alone": [0],
    "killed": [-signal.SIGKILL],
    "lost its worker": [3],
    "meant to be running": [],
}
PATIENCE_SECONDS = 60
# cuInit gives up after 2 s, which a busy machine can take to admit a program.
TOO_SLOW = "not admitted in time"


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

    def gave_up_connecting(self) -> bool:
        return "connecting failed" in self.output() and " in time" in self.output()

    def rounds(self) -> int:
        output = self.output()
        return len(output) - len(output.lstrip("."))


class Crowd:
    def __init__(self, host: Host, chance: random.Random, pause_ms: int) -> None:
        self.host, self.chance, self.pause_ms = host, chance, pause_ms
        self.running: list[Program] = []
        self.endings: collections.Counter[str] = collections.Counter()
        self.rounds = 0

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
        if program.gave_up_connecting():
            fate = TOO_SLOW
        elif status not in ENDINGS[fate]:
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

    def strike(self) -> None:
        """Ends one program, at whatever point it has reached, and starts another in its place."""
        program = self.chance.choice(self.running)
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
