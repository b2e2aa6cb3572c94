"""How a job's time and memory grow when it has ten times the work."""

import re
from pathlib import Path

from tools.bench.figures import Figure, Result, parse
from tools.bench.stage import TIMEOUT_SECONDS, Stage, Way
from tools.process import background

WAY = Way("software")
SCALES = (1, 10)


def peak_mebibytes(pid: int) -> float:
    """0 for a process that has just ended."""
    try:
        peak = re.search(r"VmHWM:\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(peak[1]) / 1024 if peak else 0


def run_job(stage: Stage, job: str, scale: int) -> tuple[float, float]:
    """Its milliseconds, and the peak memory of the program and of its worker together."""
    command = [*stage.launcher(WAY), *stage.command("growth", "--stay", f"--scale={scale}", job)]
    with background(command, stage.folder() / "log") as program:
        program.wait_for("staying", TIMEOUT_SECONDS)
        guest = max(map(peak_mebibytes, [program.popen.pid, *program.children()]))
        worker = max(map(peak_mebibytes, stage.host(WAY).process.children()))
        return parse(program.output())[job].median, guest + worker


def measure_job(stage: Stage, job: str) -> dict[str, Result]:
    rounds = [[run_job(stage, job, scale) for scale in SCALES] for _ in stage.rounds]
    small, large = zip(*rounds, strict=True)
    return {
        cost: Result(*(Figure.of([run[column] for run in runs], unit) for runs in (large, small)))
        for column, (cost, unit) in enumerate((("time", "ms"), ("memory", "MiB")))
    }


def growth(stage: Stage, job: str, cost: str) -> Result:
    return stage.once(("growth", job), lambda: measure_job(stage, job))[cost]
