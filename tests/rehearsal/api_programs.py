"""Runs one of the API tests' programs in the rehearsal, and compares two runs of it."""

import re
from dataclasses import dataclass, field

from tools import rehearsal
from tools.project import ROOT, build_dir

PROGRAMS = sorted(f"api_{source.stem}" for source in (ROOT / "tests/api").glob("*.c"))


@dataclass
class Outcome:
    verdict: str = "unfinished"
    observed: list[str] = field(default_factory=list)


def run(program, *before, native, **environment):
    command = [*before, build_dir() / "tests/api" / program]
    environment["CMOCKA_MESSAGE_OUTPUT"] = "stdout"
    return rehearsal.run(command, native=native, environment=environment, seconds=300)


def outcomes(program, result):
    """By the name of each test that began."""
    found, current = {}, Outcome()
    for line in result.stdout.splitlines():
        if line.startswith("observed: "):
            current.observed.append(line)
        elif match := re.search(r"\[ *(RUN|OK|FAILED|SKIPPED|ERROR) *\] (\w+)$", line):
            current = found.setdefault(f"{program}/{match[2]}", Outcome())
            if match[1] != "RUN":
                current.verdict = match[1].lower()
    return found


def shapes(result):
    """The launches, without the hash of their code."""
    return sorted(launch.partition(" ")[2] for launch in result.launches)


def differences(program, native, remote):
    """What differs, by the test's name, or by the program's if it belongs to no test."""
    first, second = outcomes(program, native), outcomes(program, remote)
    found = {
        test: f"{first.get(test)} natively, {second.get(test)} through vgpu"
        for test in first | second
        if first.get(test) != second.get(test)
    }
    if launches := rehearsal.launch_differences(native, remote):
        part = "kernels" if shapes(native) == shapes(remote) else "launches"
        found[f"{program}/{part}"] = "; ".join(launches)
    if native.status != remote.status and not found:
        found[program] = f"status {native.status} natively, {remote.status} through vgpu"
    return found
