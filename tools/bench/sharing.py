"""How tenants share one device, judged by their own kernels' clocks and not by vgpud's books."""

import contextlib
import itertools
import re
import statistics
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tools import vgpu
from tools.bench.figures import Figure, Result
from tools.bench.stage import Stage, Way, output_of
from tools.process import Process, background
from tools.project import HarnessError, build_dir

TURN_MILLISECONDS = 10
PRODUCT_ROWS = 256
MOST_OVERLAP = 1.25
Span = tuple[int, int]


@dataclass(frozen=True)
class Tenant:
    weight: int = 1
    milliseconds: float = 1
    """Of each kernel."""
    kind: str = "kernel"
    group: int = 20
    """Launches between two syncs."""
    processes: int = 1
    pause_microseconds: int = 0
    ceiling: str = "none"


def load_command(address: str, kind: str, size: int, group: int, pause: int = 0) -> list[str]:
    program = str(build_dir() / "bench/steady_load")
    return [*vgpu.run_with(server=address), program, kind, str(size), str(group), str(pause)]


def spans_of(process: Process, since: int = 0, what: str = "group") -> list[Span]:
    """When each of its groups, or kernels, began and ended."""
    found = re.findall(rf"^{what} (\d+) (\d+)\n", process.output(), re.MULTILINE)
    return [(int(began), int(ended)) for began, ended in found if int(ended) >= since]


def groups_done(spans: Sequence[Span], start: int, end: int) -> float:
    """A group that straddles the window counts in proportion."""
    edges = [spans[0][0], *(ended for _, ended in spans)]
    return sum(
        max(0, min(after, end) - max(before, start)) / (after - before)
        for before, after in itertools.pairwise(edges)
    )


def device_use(processes: Sequence[Process], start: int, end: int) -> float:
    """Nanoseconds in which any of their kernels ran. cuBLAS tells no time, so its work is counted.

    The software device's clock is the monotonic one."""
    kernels = sorted(span for each in processes for span in spans_of(each, start, "kernel"))
    if not kernels:
        return sum(groups_done(spans_of(each), start, end) for each in processes)
    used, reached = 0, start
    for began, ended in kernels:
        used += max(0, min(ended, end) - max(began, reached))
        reached = max(reached, ended)
    return used


def require_turns(tenants: Sequence[Sequence[Process]], start: int, end: int) -> None:
    """These kernels end by the clock, so tenants that ran at once would each seem fully served."""
    timed = [each for each in tenants if spans_of(each[0], start, "kernel")]
    apart = sum(device_use(each, start, end) for each in timed)
    if apart > MOST_OVERLAP * device_use(list(itertools.chain(*timed)), start, end):
        raise HarnessError("the tenants' kernels ran at the same time, and not in turns")


class Crowd:
    """A vgpud whose tenants are added as the rows need them."""

    def __init__(self, stage: Stage):
        self.stage, self.folder = stage, stage.folder()
        self.state = ["--state", str(self.folder / "state")]
        self.names: list[str] = []
        own = ["--listen", f"unix:{self.folder}/default", "--backend", "software"]
        stage.start(Way("software"), "vgpud", *self.state, *own)

    def _address(self, index: int, tenant: Tenant) -> str:
        name = f"t{index}"
        address = f"unix:{Path(self.folder, name)}"
        change = ["set", name] if name in self.names else ["add", name, "--listen", address]
        limits = ["--weight", str(tenant.weight), "--ceiling", tenant.ceiling]
        output_of([vgpu.program("vgpu"), "tenant", *change, *limits, *self.state])
        self.names.append(name)
        return address

    @contextlib.contextmanager
    def running(self, tenants: Sequence[Tenant]) -> Iterator[list[list[Process]]]:
        with contextlib.ExitStack() as stack:
            started = []
            for index, tenant in enumerate(tenants):
                size = PRODUCT_ROWS if tenant.kind == "blas" else round(tenant.milliseconds * 1000)
                address = self._address(index, tenant)
                command = load_command(
                    address, tenant.kind, size, tenant.group, tenant.pause_microseconds
                )
                logs = [self.stage.folder() / "log" for _ in range(tenant.processes)]
                started.append([stack.enter_context(background(command, log)) for log in logs])
            for process in itertools.chain(*started):
                process.wait_for(r"group .*\n")
            yield started

    def rates(self, tenants: Sequence[Tenant], seconds: float) -> list[float]:
        """Each tenant's use of the device for each nanosecond, while they all run."""
        with self.running(tenants) as started:
            time.sleep(seconds / 10)
            start = time.monotonic_ns()
            time.sleep(seconds)
            end = time.monotonic_ns()
            for process in itertools.chain(*started):
                while not spans_of(process, end):
                    if process.status() is not None:
                        raise HarnessError(f"a tenant's program failed:\n{process.output()[-500:]}")
                    time.sleep(0.02)
            require_turns(started, start, end)
            return [device_use(processes, start, end) / (end - start) for processes in started]

    def shares(self, tenants: Sequence[Tenant]) -> list[float]:
        """Each tenant's rate beside the others, over its rate alone just before and after."""
        seconds = max(self.stage.seconds, 0.05)
        unbounded = [replace(each, ceiling="none") for each in tenants]
        before = [self.rates([each], seconds / 3)[0] for each in unbounded]
        together = self.rates(tenants, seconds * 1.5 * max(len(tenants), 2))
        after = [self.rates([each], seconds / 3)[0] for each in unbounded]
        alone = map(statistics.mean, zip(before, after, strict=True))
        return [rate / most for rate, most in zip(together, alone, strict=True)]


def crowd_of(stage: Stage) -> Crowd:
    return stage.once(Crowd, lambda: Crowd(stage))


def shares_of(stage: Stage, tenants: tuple[Tenant, ...]) -> list[float]:
    return stage.once(tenants, lambda: crowd_of(stage).shares(tenants))


def share_error(stage: Stage, tenants: tuple[Tenant, ...]) -> Result:
    """How far the worst served tenant is from its own due, in percent of that."""
    shares, weights = shares_of(stage, tenants), [each.weight for each in tenants]
    scale = sum(weights) / sum(shares)
    errors = [abs(got * scale / due - 1) for got, due in zip(shares, weights, strict=True)]
    return Result(Figure.of([100 * max(errors)], "%"))


def total_share(stage: Stage, tenants: tuple[Tenant, ...]) -> Result:
    return Result(Figure.of([100 * sum(shares_of(stage, tenants))], "%"))


def light_wait(stage: Stage) -> Result:
    """The p99 of a tiny kernel and its sync, beside a tenant with a quarter second queued."""
    light = Tenant(milliseconds=0.01, group=1, pause_microseconds=7000)
    with crowd_of(stage).running([Tenant(group=250), light]) as (_, (process,)):
        start = time.monotonic_ns()
        time.sleep(max(3 * stage.seconds, 0.1))
        spans = spans_of(process, start) or spans_of(process)
    waits = Figure.of(
        [(ended - began) / 1e6 / TURN_MILLISECONDS for began, ended in spans], "turns"
    )
    return Result(Figure(waits.p99, waits.p99, waits.unit, waits.samples))


MIXES = {
    "1:1": (Tenant(milliseconds=0.2, group=100), Tenant(milliseconds=30, group=1)),
    "3:1": (Tenant(3), Tenant(1, processes=4, group=5)),
    "8:4:2:1": (
        Tenant(8, milliseconds=0.2, group=100),
        Tenant(4, kind="blas"),
        Tenant(2, kind="graph", processes=2),
        Tenant(1, milliseconds=5, group=2),
    ),
}
SYNCING = (Tenant(3, group=1), Tenant(1, processes=4, group=5))
CAPPED = (Tenant(ceiling="25"),)
