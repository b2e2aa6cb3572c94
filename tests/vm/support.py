"""What the VM tests do in a guest, and how they hold vgpu to its deadlines."""

import contextlib
import os
import shlex
import time
from pathlib import Path

from tools.project import build_dir
from tools.vm.images import USER
from tools.vm.ollama import THROUGH_VGPU

RUN = shlex.join(THROUGH_VGPU)
DEADLINE = 5
# For the news to come out of an emulated guest, through its serial port.
HARNESS_DELAY = 2
BIG_MODEL = "seeded-big"
# Not the one that the agent names.
OTHER_USER = USER + 1
SMALL_REGION = 16 << 20
PROBE = build_dir() / "tests/vm/probe"
API_TESTS = sorted(
    path
    for path in (build_dir() / "tests/api").glob("api_*")
    if path.is_file() and os.access(path, os.X_OK)
)


def probe(guest, action, user=USER):
    """What the probe prints once it has connected."""
    return guest.run(f"{RUN} probe {action} </dev/null", user).removeprefix("connected\n").strip()


@contextlib.contextmanager
def connected(guest, action, user=USER):
    """A probe that has its worker, and waits for a line before it acts."""
    with guest.start(f"exec {RUN} probe {action}", user) as program:
        program.wait_for("connected\n")
        yield program


def finish(program):
    program.send("\n")
    assert program.wait() == 0, program.output()
    return program.output().removeprefix("connected\n").strip()


def refusal(guest):
    """The one line that a program is given when it cannot have the device."""
    hasty = RUN.replace("vgpu run", "vgpu run --timeout 1")
    status, output = guest.attempt(f"{hasty} probe compute </dev/null")
    assert status != 0, output
    [line] = (line for line in output.splitlines() if "waiting for the host" not in line)
    return line


def assert_api_tests_pass(guest, subtests, with_models=False):
    """The larger libraries' models of numbers are slow to emulate, and no link changes them."""
    assert API_TESTS, 'Run "make".'
    for program in API_TESTS:
        if not with_models and program.name.startswith(("api_dnn", "api_solver", "api_sparse")):
            continue
        with subtests.test(program.name):
            output = guest.run(f"{RUN} {program.name}")
            assert "[  PASSED  ]" in output and "SKIPPED" not in output, output


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@contextlib.contextmanager
def within(seconds):
    """The limit stretches by as much as this machine has more work than cores."""
    start = time.monotonic()
    yield
    elapsed = time.monotonic() - start
    average, _, _, tasks, _ = Path("/proc/loadavg").read_text().split()
    load = max(float(average), int(tasks.partition("/")[0]) - 1) / len(os.sched_getaffinity(0))
    print(f"took {elapsed:.2f} s, with {load:.1f} tasks for each core")
    assert elapsed <= seconds * max(1, load) + HARNESS_DELAY
