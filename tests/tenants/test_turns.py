"""The scheduler and the watchdog, with real programs. How fair the shares are is a benchmark."""

import json
import time

import pytest

from tests.links.rig import OK, run, wait_until
from tools import vgpu
from tools.bench.sharing import load_command, spans_of
from tools.process import background
from tools.project import build_dir

TIMEOUT = "cudaErrorLaunchTimeout"


@pytest.fixture
def addresses(rig):
    rig.daemon()
    return {name: rig.add(name, f"unix:{rig.folder}/{name}.sock")["server"] for name in "ab"}


def start_load(rig, address, kind="kernel", size=1000, group=10):
    log = rig.folder / f"{next(rig.numbers)}.log"
    process = rig.stack.enter_context(background(load_command(address, kind, size, group), log))
    process.wait_for(r"group .*\n")
    return process


def report(rig, name):
    top = run(vgpu.program("vgpu"), "top", "--json", "--interval", "100ms", "--state", rig.state)
    return next(each for each in json.loads(top.stdout)["tenants"] if each["name"] == name)


def totals(rig, name):
    return report(rig, name)["total"]


@pytest.mark.parametrize(("kind", "size"), [("kernel", 1000), ("graph", 1000), ("blas", 256)])
def test_f23_all_work_waits_for_turns_and_is_charged(rig, addresses, kind, size):
    began = time.monotonic()
    loads = [start_load(rig, address, kind, size) for address in addresses.values()]
    for name in addresses:
        wait_until(lambda name=name: totals(rig, name)["device_seconds"] > 0.1)
        wait_until(lambda name=name: totals(rig, name)["queue_wait_seconds"]["p99"] > 0.001)
    assert all(load.status() is None for load in loads)
    charged = sum(totals(rig, name)["device_seconds"] for name in addresses)
    assert charged < time.monotonic() - began


def test_a_lone_tenant_never_waits_and_its_time_is_counted(rig, addresses):
    start_load(rig, addresses["a"])
    wait_until(lambda: totals(rig, "a")["device_seconds"] > 0.1)
    wait_until(lambda: totals(rig, "a")["queue_wait_seconds"]["p99"] < 1e-5)
    assert totals(rig, "b")["device_seconds"] == 0


def test_a_ceiling_that_is_set_live_makes_a_lone_tenant_wait(rig, addresses):
    start_load(rig, addresses["a"])
    rig.tenant("set", "a", "--ceiling", "10")
    wait_until(lambda: totals(rig, "a")["queue_wait_seconds"]["p99"] > 0.01)


def test_clearing_new_memory_is_charged(rig, addresses, scenario):
    rig.tenant("set", "a", "--ceiling", "50")
    assert scenario(addresses["a"], "allocate").finish() == ([OK], [])
    assert totals(rig, "a")["device_seconds"] > 0


def test_an_endless_kernel_keeps_nobody_out(rig, addresses, scenario):
    stuck = scenario(addresses["a"], "prepare forever sync")
    assert stuck.next_results(2) == [OK, OK]
    assert scenario(addresses["b"], "prepare decode decode").finish() == ([OK] * 3, [])
    assert stuck.popen.poll() is None


@pytest.mark.parametrize("place", ["behind", "beside"])
def test_launches_that_a_host_function_waits_for_are_let_through(rig, addresses, scenario, place):
    rig.tenant("set", "b", "--weight", "10")
    start_load(rig, addresses["b"])
    steps = f"prepare {place}-host-function sync"
    assert scenario(addresses["a"], steps).finish() == ([OK] * 3, [])


@pytest.mark.parametrize("suite", ["stream", "capture", "context"])
def test_api_tests_pass_beside_a_busy_tenant(rig, addresses, suite):
    rig.tenant("set", "a", "--weight", "4")
    start_load(rig, addresses["b"], size=200)
    program = build_dir() / f"tests/api/api_{suite}"
    result = run(*vgpu.run_with(server=addresses["a"]), program)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("steps", ["forever sync", "forever pause sync"])
def test_the_watchdog_ends_a_kernel_that_overruns(rig, server, scenario, steps):
    neighbour = start_load(rig, rig.local, size=200)
    program = scenario(server, f"prepare pause {steps} decode")
    assert program.next_results(1) == [OK]
    rig.tenant("set", "vm", "--kernel-time", "200ms")
    program.popen.stdin.write("\n")
    program.popen.stdin.flush()
    wait_until(lambda: report(rig, "vm")["faults"]["timeout"] == 1)

    results, (line,) = program.finish()
    assert results[-2:] == [TIMEOUT, TIMEOUT]
    assert "200ms" in line and "--kernel-time" in line
    rig.tenant("set", "vm", "--kernel-time", "none")
    assert scenario(server, "prepare decode").finish() == ([OK, OK], [])
    done = len(spans_of(neighbour))
    wait_until(lambda: len(spans_of(neighbour)) > done)


def test_the_watchdog_watches_a_lone_tenant(rig, addresses, scenario):
    rig.tenant("set", "a", "--kernel-time", "200ms")
    assert scenario(addresses["a"], "prepare forever sync").finish()[0] == [OK, OK, TIMEOUT]


def test_the_time_limit_is_for_one_kernel_and_not_for_a_backlog(rig, addresses):
    rig.tenant("set", "a", "--kernel-time", "500ms")
    ((began, ended), *_) = spans_of(start_load(rig, addresses["a"], size=10_000, group=80))
    assert ended - began > 0.5e9
