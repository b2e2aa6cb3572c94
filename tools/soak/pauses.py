"""Pauses tenants, as for a backup, and the host, as for a suspend, by stopping their processes."""

import collections
import contextlib
import itertools
import os
import signal
import time
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tools.soak.crowd import Crowd

# Longer than any wait for a peer that seems to have gone.
SHORTEST_SECONDS, LONGEST_SECONDS = 4.5, 7
HOST, EVERYTHING = "the host", "the host with its guests"


def send(pids: Iterable[int], how: signal.Signals) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, how)


def is_running(pid: int) -> bool:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[0] not in b"TZ"
    return False


def stop_with_children(parents: list[int]) -> list[int]:
    """Returns all that it has stopped. A stopped parent starts and reaps no child."""
    send(parents, signal.SIGSTOP)
    while any(map(is_running, parents)):
        time.sleep(0.001)
    children = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if int(stat.read_bytes().rpartition(b")")[2].split()[1]) in parents:
                children.append(int(stat.parent.name))
    send(children, signal.SIGSTOP)
    return children + parents


@dataclass(frozen=True)
class Pause:
    tenant: str
    stopped: list[int]
    end: float


class Pauses:
    """Takes each link in turn, and then the host, so that a short soak has some of each."""

    def __init__(self, crowd: Crowd, gap: float) -> None:
        self.crowd, self.host, self.chance, self.gap = crowd, crowd.host, crowd.chance, gap
        self.victims = itertools.cycle([*sorted(set(self.host.links.values())), None])
        self.host_kinds = itertools.cycle([EVERYTHING, HOST])
        self.under_way: list[Pause] = []
        self.counts: collections.Counter[str] = collections.Counter()
        self.due = 0.0

    def length(self) -> float:
        return self.chance.uniform(SHORTEST_SECONDS, LONGEST_SECONDS)

    def stop_tenants(self, tenants: set[str]) -> list[int]:
        programs = [each.popen.pid for each in self.crowd.running if each.tenant in tenants]
        agents = [agent.popen.pid for name, agent in self.host.agents.items() if name in tenants]
        return stop_with_children(programs + agents)

    def pause_tenant(self, link: str) -> None:
        awake = [
            tenant
            for tenant, its_link in self.host.links.items()
            if its_link == link and tenant not in self.crowd.paused
        ]
        if not awake:
            return
        tenant = self.chance.choice(awake)
        end = time.monotonic() + self.length()
        self.under_way.append(Pause(tenant, self.stop_tenants({tenant}), end))
        self.crowd.paused.add(tenant)
        self.counts[f"a guest on {link}"] += 1

    def pause_host(self, kind: str) -> None:
        awake = set(self.host.links) - self.crowd.paused
        if kind == HOST:
            # A program that starts while its host is away is rightly told so.
            self.crowd.await_first_rounds()
        stopped = self.stop_tenants(awake) if kind == EVERYTHING else []
        stopped = stop_with_children([self.host.daemon.popen.pid]) + stopped
        try:
            time.sleep(self.length())
        finally:
            send(stopped, signal.SIGCONT)
        self.counts[kind] += 1

    def end_those_before(self, moment: float) -> None:
        for pause in [each for each in self.under_way if each.end <= moment]:
            send(pause.stopped, signal.SIGCONT)
            self.under_way.remove(pause)
            self.crowd.paused.remove(pause.tenant)

    def tick(self) -> None:
        self.end_those_before(time.monotonic())
        if not self.gap or time.monotonic() < self.due:
            return
        if link := next(self.victims):
            self.pause_tenant(link)
        else:
            self.pause_host(next(self.host_kinds))
        self.due = time.monotonic() + self.chance.uniform(0, 2 * self.gap)

    def have_reached_the_host(self) -> bool:
        return not self.gap or EVERYTHING in self.counts

    def close(self) -> None:
        self.end_those_before(float("inf"))
