"""What idle tenants add to vgpud's work while two others take turns."""

import contextlib
import time
from pathlib import Path

from tools import vgpu
from tools.bench.figures import Figure, Result
from tools.bench.sharing import load_command
from tools.bench.stage import TIMEOUT_SECONDS, Stage
from tools.bench.start import state_with
from tools.process import background

BUSY, IDLE, IDLE_WITH_PROGRAM = 2, 500, 100
LONG_PAUSE_MICROSECONDS = 10**9


def cpu_nanoseconds(pid: int) -> int:
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def cpu_of_vgpud(stage: Stage, idle: int) -> Figure:
    folder = stage.folder()
    options = ["--backend", "software", "--listen", f"unix:{folder}/default.sock"]
    options += ["--state", str(state_with(folder, BUSY + idle))]
    command = [str(vgpu.program("vgpud")), *options]
    with contextlib.ExitStack() as stack:
        daemon = stack.enter_context(background(command, folder / "log"))
        daemon.wait_for("listening on", TIMEOUT_SECONDS)
        for number in reversed(range(BUSY + min(idle, IDLE_WITH_PROGRAM))):
            group, pause = (20, 0) if number < BUSY else (1, LONG_PAUSE_MICROSECONDS)
            load = load_command(f"unix:{folder}/{number}.sock", "kernel", 1000, group, pause)
            stack.enter_context(background(load, folder / f"{number}.log")).wait_for("group")
        samples = []
        for _ in range(5):
            before, began = cpu_nanoseconds(daemon.popen.pid), time.monotonic_ns()
            time.sleep(stage.seconds)
            used = cpu_nanoseconds(daemon.popen.pid) - before
            samples.append(100 * used / (time.monotonic_ns() - began))
        return Figure.of(samples, "%")


def turns_beside_idle_tenants(stage: Stage) -> Result:
    return Result(cpu_of_vgpud(stage, IDLE), cpu_of_vgpud(stage, 0))
