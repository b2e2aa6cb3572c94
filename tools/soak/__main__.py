"""Runs many tenants while their programs and workers are killed and paused, and checks the rest."""

import argparse
import contextlib
import dataclasses
import random
import time
from pathlib import Path

from tools.project import HarnessError, build_dir, progress, run_main
from tools.soak.crowd import PATIENCE_SECONDS, Crowd
from tools.soak.host import MIB, Holdings, Host, open_host
from tools.soak.pauses import Pauses

MOST_RESIDENT = 64 * MIB
# The C library keeps some of what vgpud frees.
MOST_GROWTH = 1 * MIB


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make soak ARGS=", description=__doc__)
    parser.add_argument("--seconds", type=float, default=300, help="(300)")
    parser.add_argument("--tenants", type=int, default=30, help="every third has two programs (30)")
    parser.add_argument("--kills", type=float, default=5, help="in each second (5)")
    parser.add_argument(
        "--pause", type=int, default=200, help="ms between a program's rounds (200)"
    )
    parser.add_argument(
        "--stop-every",
        type=float,
        default=4,
        metavar="SECONDS",
        help="between pauses of a tenant or the host, on average, or 0 for none (4)",
    )
    parser.add_argument("--seed", type=int, default=random.getrandbits(32))
    parser.add_argument("--logs", type=Path, default=build_dir() / "soak", metavar="DIR")
    arguments = parser.parse_args()
    if min(arguments.seconds, arguments.tenants, arguments.kills) <= 0:
        parser.error("--seconds, --tenants and --kills must be positive")
    if min(arguments.pause, arguments.stop_every) < 0:
        parser.error("--pause and --stop-every must not be negative")
    return arguments


def settled_holdings(host: Host) -> Holdings:
    """Ready workers take a moment to start, and vgpud's audit comes and goes."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    seen = [host.holdings()]
    while seen[-3:] != seen[-1:] * 3 or host.daemon.children():
        if time.monotonic() > deadline:
            raise HarnessError(f"vgpud does not come to rest with no programs: {seen[-3:]}")
        time.sleep(0.1)
        seen.append(host.holdings())
    return seen[-1]


def await_rest(host: Host, start: Holdings) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (now := host.holdings()) != start:
        if time.monotonic() > deadline:
            raise HarnessError(f"vgpud began with {start}, and is left with {now}")
        time.sleep(0.2)


def churn(crowd: Crowd, pauses: Pauses, seconds: float, kills: float) -> None:
    for number, tenant in enumerate(crowd.host.servers):
        for _ in range(1 + (number % 3 == 0)):
            crowd.start(tenant)
            time.sleep(0.02)
    end = time.monotonic() + seconds
    while time.monotonic() < end or not pauses.have_reached_the_host():
        crowd.strike()
        pauses.tick()
        time.sleep(crowd.chance.uniform(0, 2 / kills))
        crowd.check_survivors()
    pauses.close()
    crowd.finish(crowd.running)


def main() -> int:
    arguments = parse_arguments()
    arguments.logs.mkdir(parents=True, exist_ok=True)
    progress(f"seed {arguments.seed}, with logs in {arguments.logs}")
    chance = random.Random(arguments.seed)
    with (
        open_host(arguments.tenants, arguments.logs) as host,
        contextlib.closing(Crowd(host, chance, arguments.pause)) as crowd,
        contextlib.closing(Pauses(crowd, arguments.stop_every)) as pauses,
    ):
        start, heap = settled_holdings(host), host.memory("RssAnon")
        churn(crowd, pauses, arguments.seconds, arguments.kills)
        await_rest(host, start)
        growth, peak = host.memory("RssAnon") - heap, host.memory("VmHWM")
        quarantined = [tenant["name"] for tenant in host.listing() if tenant["quarantine"]]

    print("programs:", ", ".join(f"{count} {fate}" for fate, count in crowd.endings.items()))
    print("pauses:", ", ".join(f"{count} of {what}" for what, count in pauses.counts.items()))
    print(f"rounds: {crowd.rounds}, all correct")
    held = dataclasses.asdict(start).items()
    print("before and after:", ", ".join(f"{name.replace('_', ' ')} {n}" for name, n in held))
    print(f"vgpud: {peak / MIB:.1f} MiB at most, and its heap grew by {growth // 1024} KiB")
    if quarantined:
        raise HarnessError(f"kills or pauses were taken for faults, and quarantined {quarantined}")
    if peak > MOST_RESIDENT or growth > MOST_GROWTH:
        raise HarnessError(
            f"vgpud may hold {MOST_RESIDENT // MIB} MiB, and grow by {MOST_GROWTH // MIB} MiB"
        )
    return 0


if __name__ == "__main__":
    run_main("soak", main)
