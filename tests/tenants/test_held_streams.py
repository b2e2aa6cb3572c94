"""A stream that is held up, by its program or by the gate, costs nothing and nobody else."""

import os
import signal
import subprocess
import time

import pytest

from tests.links.rig import OK, run, wait_until
from tests.tenants.test_turns import addresses, report, start_load, totals  # noqa: F401
from tools import vgpu
from tools.project import build_dir

MIB, UPLOAD = 1 << 20, 32 << 10
IN_THE_DRIVER = 4 * MIB
TIMED_OUT = "status 702"
COUNTS = {
    "launches": 20000,
    "other-commands": 1,
    "events": 3000,
    "legacy-stream": 3001,
    "graphs": 13121,
    "updates": 43200,
    "updates-with-host-function": 3055,
    "doubtful-product": 900,
    "shared-memory-limit": 3001,
    "many-syncs": 1,
    "spin-for-launch": 211,
    "spin-for-copy": 3007,
    "relay": 6,
}


@pytest.fixture
def start(rig, addresses):  # noqa: F811
    def start_as(name, *steps):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        command = [*vgpu.run_with(server=addresses[name]), build_dir() / "tests/held_streams"]
        program = rig.stack.enter_context(subprocess.Popen([*command, *steps], text=True, **pipes))
        rig.stack.callback(program.kill)
        return program

    return start_as


def finish(program):
    return program.communicate("\n", timeout=60)[0].splitlines()


def only_program(rig, name):
    (program,) = rig.shown(name)["use"]["programs"]
    return program


@pytest.mark.parametrize("company", ["none", "idle", "busy", "ceiling"])
def test_other_streams_go_on_and_every_order_holds(rig, addresses, scenario, start, company):  # noqa: F811
    if company == "idle":
        assert scenario(addresses["b"], "prepare pause").next_results(1) == [OK]
    elif company == "busy":
        rig.tenant("set", "a", "--weight", "10")
        start_load(rig, addresses["b"], size=200)
    elif company == "ceiling":
        rig.tenant("set", "a", "--ceiling", "70")
    assert finish(start("a", *COUNTS)) == [str(count) for count in COUNTS.values()]


@pytest.mark.parametrize("server", ["tls", "pci"], indirect=True)
def test_a_full_stream_slows_only_its_own_callers_on_any_link(server):
    command = [*vgpu.run_with(server=server), build_dir() / "tests/held_streams", "events", "flood"]
    first, taken, last = map(int, run(*command, input="\n").stdout.split())
    assert (first, last) == (COUNTS["events"], 1) and 32 * MIB <= taken * UPLOAD <= 40 * MIB


@pytest.mark.parametrize(("quota", "least", "most"), [("none", 32, 37), ("16M", 4, 9)])
def test_what_is_held_back_is_bounded_and_charged(rig, start, quota, least, most):
    rig.tenant("set", "a", "--host-memory", quota)
    program = start("a", "flood")
    taken = int(program.stdout.readline()) * UPLOAD
    assert least * MIB <= taken <= most * MIB
    assert taken - IN_THE_DRIVER <= rig.shown("a")["use"]["host_memory"] <= taken
    assert finish(program) == ["1"]


def test_many_programs_share_one_bound_on_what_is_held_back(rig, start):
    rig.tenant("set", "a", "--host-memory", "128M")
    programs = [start("a", "flood") for _ in range(6)]
    taken = sum(int(program.stdout.readline()) * UPLOAD for program in programs)
    charged = rig.shown("a")["use"]["host_memory"]
    assert 32 * MIB <= charged <= (32 + len(programs)) * MIB
    assert taken <= charged + len(programs) * IN_THE_DRIVER
    assert finish(start("a", "doubtful-product")) == ["900"]
    assert [finish(program) for program in programs] == [["1"]] * len(programs)


def test_calls_that_need_no_turn_are_served_while_the_gate_is_closed(rig, start):
    rig.tenant("set", "a", "--ceiling", "1")
    program = start("a", "closed-gate")
    assert program.stdout.readline() == "closed\n"
    rig.tenant("set", "a", "--ceiling", "none")
    assert finish(program) == ["11"]


@pytest.mark.parametrize(
    ("step", "count"),
    [
        ("host-function", 103),
        ("graph-host-function", 3),
        ("branch-host-function", 4),
        ("many-branches", 80),
        ("graph-behind-host-function", 4),
        ("stopped-in-copy", 42),
    ],
)
def test_waiting_for_the_guest_is_neither_timed_nor_charged(rig, addresses, start, step, count):  # noqa: F811
    rig.tenant("set", "a", "--kernel-time", "400ms")
    start_load(rig, addresses["b"], size=200)
    program = start("a", step)
    assert program.stdout.readline() == "waiting\n"
    time.sleep(0.3)
    before = totals(rig, "a")["device_seconds"]
    time.sleep(0.6)
    assert totals(rig, "a")["device_seconds"] - before < 0.1
    os.kill(only_program(rig, "a")["pid"], signal.SIGCONT)
    assert finish(program) == [str(count)]


@pytest.mark.parametrize(
    "place", ["beside-host-function", "in-graph", "in-twin", "in-branch", "before-graph"]
)
def test_a_host_function_hides_no_kernel(rig, start, place):
    rig.tenant("set", "a", "--kernel-time", "200ms")
    assert finish(start("a", f"endless-{place}"))[0] == TIMED_OUT
    wait_until(lambda: report(rig, "a")["faults"]["timeout"] == 1)


def test_a_graphs_kernel_is_charged_while_a_host_function_waits(rig, addresses, start):  # noqa: F811
    rig.tenant("set", "a", "--kernel-time", "none")
    start_load(rig, addresses["b"], size=200)
    start("a", "endless-in-graph")
    wait_until(lambda: totals(rig, "a")["device_seconds"] > 0.3)


def test_the_watchdog_does_not_count_while_the_worker_is_stopped(rig, start):
    program = start("a", "long-kernel")
    assert program.stdout.readline() == "waiting\n"
    worker = only_program(rig, "a")["worker"]
    os.kill(worker, signal.SIGSTOP)
    rig.tenant("set", "a", "--kernel-time", "1500ms")
    time.sleep(1.6)
    os.kill(worker, signal.SIGCONT)
    time.sleep(0.15)
    assert finish(program) == ["5"]
