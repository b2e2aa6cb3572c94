"""Compares runs of tests/rehearsal/calls, the program that makes seeded random CUDA calls."""

import re
import shlex
import signal
import subprocess
from dataclasses import dataclass
from itertools import zip_longest

from tools import known_differences, rehearsal, vgpu
from tools.project import build_dir
from tools.rehearsal import Run

# Entries of the known differences that start so name one of the program's topics.
PREFIX = "calls/"
# As in a worker. With it, the driver takes any address for memory that the GPU can reach.
WITHOUT_HMM = ("--hmm", "off")


def program() -> str:
    return str(build_dir() / "tests" / "random_calls")


def known_topics() -> list[str]:
    return [
        name.removeprefix(PREFIX) for name in known_differences.read() if name.startswith(PREFIX)
    ]


def command(first_seed: int, last_seed: int, *options: str) -> list[str]:
    avoided = ",".join(known_topics())
    return [program(), "--avoid", avoided, *options, str(first_seed), str(last_seed)]


def natively(words: list[str]) -> Run:
    return rehearsal.run(words, *WITHOUT_HMM, native=True)


def on_software_device(words: list[str]) -> Run:
    result = subprocess.run(
        [*vgpu.run_with(backend="software"), *words],
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        timeout=120,
        check=False,
    )
    return Run(result.returncode, result.stdout, result.stderr, [])


@dataclass(frozen=True)
class Difference:
    seed: str
    before: list[str]
    native: str
    other: str


def without_model(output: str) -> str:
    return re.sub(r" ~\S*", "", output)


def without_complaints(output: str) -> str:
    """NVIDIA's cuBLAS prints these. Through vgpu they come with a later sync."""
    return re.sub(r" \*\* On entry to .*\n", "", output)


def first_difference(native: str, other: str) -> Difference | None:
    native, other = without_complaints(native), without_complaints(other)
    seed = "no seed"
    before: list[str] = []
    for wanted, got in zip_longest(native.splitlines(), other.splitlines(), fillvalue="(nothing)"):
        if wanted != got:
            return Difference(seed, before[-5:], wanted, got)
        if wanted.startswith("seed "):
            seed = wanted
        before.append(wanted)
    return None


def explain(difference: Difference, where: str, repeat: list[str]) -> str:
    return "\n".join(
        [
            f"{difference.seed} differs {where}, after",
            *(f"  {line}" for line in difference.before),
            f"natively: {difference.native}",
            f"there:    {difference.other}",
            f"To repeat it: {shlex.join(repeat)}",
        ]
    )


def faults(first_seed: int, last_seed: int) -> list[str]:
    """Runs the seeds three ways, and tells how the two runs through vgpu differ from the first."""
    spared: list[int] = []
    found = faults_around_crashes(first_seed, last_seed, spared)
    if 4 * len(spared) > last_seed - first_seed + 1:
        found.append(f"NVIDIA's libraries crash on too many seeds to compare: {spared}")
    return found


def faults_around_crashes(first_seed: int, last_seed: int, spared: list[int]) -> list[str]:
    """A few legal sequences crash or hang NVIDIA's libraries. vgpu has only to survive those."""
    if first_seed > last_seed:
        return []
    words = command(first_seed, last_seed)
    native = natively(words)
    if not native.status:
        return differences(words, native)
    seeds = re.findall(r"^seed (\d+)$", native.stdout, re.MULTILINE)
    if not seeds or native.status not in (-signal.SIGSEGV, -signal.SIGALRM):
        repeat = shlex.join([*rehearsal.launcher(*WITHOUT_HMM, native=True), *words])
        return [f"{repeat} ended with status {native.status}:\n{native.stdout[-1000:]}"]
    fatal = int(seeds[-1])
    spared.append(fatal)
    alone = on_software_device(command(fatal, fatal))
    return [
        *faults_around_crashes(first_seed, fatal - 1, spared),
        *([f"seed {fatal} ends vgpu too:\n{alone.stdout[-1000:]}"] if alone.status else []),
        *faults_around_crashes(fatal + 1, last_seed, spared),
    ]


def differences(words: list[str], native: Run) -> list[str]:
    found = []
    remote = rehearsal.run(words, native=False)
    repeat_remote = [*rehearsal.launcher(native=False), *words]
    if difference := first_difference(native.stdout, remote.stdout):
        found.append(explain(difference, "through vgpu", repeat_remote))
    elif launches := rehearsal.launch_differences(native, remote):
        found.append("\n".join([*launches, f"To repeat it: {shlex.join(repeat_remote)}"]))
    software = on_software_device(words)
    if difference := first_difference(without_model(native.stdout), without_model(software.stdout)):
        repeat_software = [*vgpu.run_with(backend="software"), *words]
        found.append(explain(difference, "on the software device", repeat_software))
    return found
