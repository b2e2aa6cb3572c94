"""How vgpud's start grows with the number of its tenants."""

import contextlib
import sqlite3
import time
from pathlib import Path

from tools import vgpu
from tools.bench.figures import Figure, Result
from tools.bench.stage import TIMEOUT_SECONDS, Stage
from tools.process import background

COUNTS = (500, 50)


def state_with(folder: Path, count: int) -> Path:
    """Each tenant has a socket. One transaction, as a command for each would take far longer."""
    state = folder / "state"
    vgpu.tenant(state, "key", "default")
    with contextlib.closing(sqlite3.connect(state / "vgpu.db")) as database, database:
        for number in range(count):
            tenant = database.execute(
                "INSERT INTO tenants (name, secret) VALUES (?, randomblob(32))", [f"vm{number}"]
            ).lastrowid
            database.execute(
                "INSERT INTO addresses VALUES (?, ?)", [tenant, f"unix:{folder}/{number}.sock"]
            )
    return state


def milliseconds_to_start(state: Path) -> float:
    options = ["--backend", "null", "--listen", f"unix:{state.parent}/default.sock"]
    began = time.perf_counter()
    command = [str(vgpu.program("vgpud")), "--state", str(state), *options]
    with background(command, state.parent / "log") as daemon:
        daemon.wait_for("listening on", TIMEOUT_SECONDS)
        return (time.perf_counter() - began) * 1000


def start_with_tenants(stage: Stage) -> Result:
    states = [state_with(stage.folder(), count) for count in COUNTS]
    rounds = [[milliseconds_to_start(state) for state in states] for _ in stage.rounds]
    return Result(*(Figure.of(times, "ms") for times in zip(*rounds, strict=True)))
