"""Runs the scenario program, whose steps the tests name, against a server."""

import os
import re
import subprocess

import pytest

from tools import vgpu
from tools.project import build_dir


class Scenario:
    def __init__(self, address, steps, trace, variables):
        # Not through "vgpu run", which would refuse to start without a server.
        environment = os.environ | variables
        environment["LD_LIBRARY_PATH"] = str(build_dir() / "lib/vgpu/guest")
        environment["VGPU_SERVER"] = address
        environment["VGPU_TRACE"] = str(trace)
        self.trace = trace
        self.popen = subprocess.Popen(
            [build_dir() / "tests/scenario", *steps.split()],
            env=environment,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )

    def next_results(self, count):
        return [self.popen.stdout.readline().split()[-1] for _ in range(count)]

    def finish(self):
        """Lets any pause go on. Returns the remaining steps' results, and the lines on stderr."""
        output, errors = self.popen.communicate("\n", timeout=60)
        assert self.popen.returncode == 0, errors
        return [line.split()[-1] for line in output.splitlines()], errors.splitlines()

    def round_trips(self):
        """For each step."""
        steps = self.trace.read_text().split("cudaRuntimeGetVersion")[1:]
        return [sum(map(int, re.findall(r"round_trips=(\d+)", step))) for step in steps]


@pytest.fixture
def scenario(tmp_path):
    started = []

    def start(address, steps, **variables):
        started.append(Scenario(address, steps, tmp_path / f"{len(started)}.trace", variables))
        return started[-1]

    yield start
    for each in started:
        each.popen.kill()
        each.popen.wait()


@pytest.fixture
def server(tmp_path):
    with vgpu.daemon("software", tmp_path / "vgpud.log") as daemon:
        yield daemon
