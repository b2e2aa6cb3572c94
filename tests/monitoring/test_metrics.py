"""What vgpud --metrics serves."""

import contextlib
import os
import random
import re
import signal
import socket
import time
import urllib.error
from pathlib import Path

import pytest

from tests.links.rig import OK, run, wait_until
from tests.monitoring.host import parse
from tools.project import ROOT


def counters(host):
    kinds = r"\w+_(total|bucket|sum|count)\{"
    return {name: value for name, value in parse(host.page()).items() if re.match(kinds, name)}


def assert_none_fell(before, after):
    assert {name: after[name] for name in before if after[name] < before[name]} == {}


def test_the_page_passes_promtool_and_the_manual_lists_it(host, scenario, promtool):
    assert scenario(host.vm, "prepare decode").finish() == ([OK, OK], [])
    page = host.page()
    result = run(promtool, "check", "metrics", input=page)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
    listed = re.findall(
        r"^\| `(vgpu_\w+)` \| (\w+)", (ROOT / "docs/monitoring.md").read_text(), re.M
    )
    assert sorted(re.findall(r"# TYPE (\w+) (\w+)", page)) == sorted(listed)


def test_gauges_follow_a_tenants_programs_and_limits(host, scenario):
    program = scenario(host.vm, "allocate allocate allocate allocate pause")
    assert program.next_results(4) == [OK] * 4
    host.wait_for("memory_bytes", 4 << 20, gpu=0)
    assert host.metric("processes") == 1
    assert host.metric("memory_quota_bytes") == 64 << 20
    assert host.metric("weight") == 3
    assert host.metric("memory_bytes", "default", gpu=0) == 0
    assert host.metric("memory_quota_bytes", "default") is None
    program.finish()
    host.wait_for("processes", 0)
    assert host.metric("memory_bytes", gpu=0) == 0

    host.rig.tenant("quarantine", "vm")
    host.wait_for("quarantined", 1)
    host.rig.tenant("release", "vm")
    host.wait_for("quarantined", 0)
    host.rig.tenant("remove", "vm")
    host.wait_for("processes", None)


def test_round_trips_are_those_of_the_guests_own_trace(host, scenario):
    def measure(tokens):
        before = counters(host)
        program = scenario(host.vm, "prepare" + " decode" * tokens)
        assert program.finish() == ([OK] * (tokens + 1), [])
        host.wait_for("round_trips_total", trips(before) + sum(program.round_trips()))
        host.wait_for("processes", 0)
        return {name: value - before[name] for name, value in counters(host).items()}

    def trips(values):
        return values['vgpu_tenant_round_trips_total{tenant="vm"}']

    few, many = measure(1), measure(51)
    assert trips(many) - trips(few) == 50
    assert trips(many) == many['vgpu_tenant_call_latency_seconds_count{tenant="vm"}']
    calls = 'vgpu_tenant_calls_total{tenant="vm"}'
    # Each token has six uploads, a launch, two downloads and a sync, and may have queued syncs.
    assert 10 * 50 <= many[calls] - few[calls] <= 25 * 50
    assert not any(value for name, value in many.items() if '"default"' in name)


def test_latency_lasts_from_the_call_to_its_answer(host, scenario):
    program = scenario(host.vm, "prepare doze sync pause")
    assert program.next_results(3) == [OK] * 3
    name = "call_latency_seconds"
    wait_until(lambda: host.metric(f"{name}_count") > host.metric(f"{name}_bucket", le=0.2))
    assert 0.2 < host.metric(f"{name}_sum") < 60
    assert host.metric(f"{name}_bucket", le=0.2) > 0
    assert host.report()["total"][name]["p99"] > 0.2


def test_two_busy_tenants_have_device_time_and_waits(host):
    start = time.monotonic()
    host.contend()
    wait_until(lambda: all(host.metric("device_seconds_total", name) for name in ("vm", "default")))
    total = host.report()["total"]
    assert 0 < total["device_seconds"] < time.monotonic() - start
    assert 0 < total["queue_wait_seconds"]["sum"] < time.monotonic() - start


def test_each_fault_is_counted_once_and_no_ending_lowers_a_counter(host, scenario):
    faulty = scenario(host.vm, "prepare out-of-bounds sync pause")
    assert faulty.next_results(3)[-1] == "cudaErrorIllegalAddress"
    host.wait_for("faults_total", 1, kind="device")
    before = counters(host)
    faulty.finish()
    host.wait_for("processes", 0)
    assert_none_fell(before, counters(host))

    victim = scenario(host.vm, "prepare pause")
    assert victim.next_results(1) == [OK]
    os.kill(host.worker(), signal.SIGSEGV)
    host.wait_for("processes", 0)
    assert scenario(host.vm, "prepare decode").finish() == ([OK, OK], [])
    assert host.report()["faults"] == {"device": 1, "timeout": 0, "protocol": 0, "crash": 1}


def ledgers(daemon):
    for link in Path(f"/proc/{daemon.popen.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "vgpu-ledger" in os.readlink(link):
                yield link


def test_a_scribbled_ledger_neither_lowers_a_counter_nor_ruins_it(host, scenario):
    program = scenario(host.vm, "prepare decode pause")
    assert program.next_results(2) == [OK, OK]
    wait_until(lambda: host.metric("calls_total") > 10)
    before = counters(host)
    files = list(ledgers(host.daemon))
    assert files
    for fill in (bytes, lambda size: b"\xff" * size, random.Random(1).randbytes, bytes):
        for file in files:
            with file.open("r+b") as ledger:
                ledger.write(fill(file.stat().st_size))
        host.report()
        after = counters(host)
        assert_none_fell(before, after)
        assert max(after.values()) < 1e6
        before = after

    calls = host.metric("calls_total")
    assert scenario(host.vm, "prepare decode").finish() == ([OK, OK], [])
    wait_until(lambda: host.metric("calls_total") > calls + 10)


def test_other_requests_are_pointed_to_the_page(host):
    with host.open() as response:
        assert response.headers["Content-Type"].startswith("text/plain; version=0.0.4")
    for options, status in [({"path": "/"}, 404), ({"data": b"x"}, 405)]:
        with pytest.raises(urllib.error.HTTPError) as refusal:
            host.open(**options)
        assert refusal.value.code == status and b"/metrics" in refusal.value.read()


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        ("9400", "write it as HOST:PORT"),
        (":9400", "Give 127.0.0.1"),
        ("http://127.0.0.1:9400", "no scheme"),
        ("127.0.0.1:{taken}", "choose another port"),
    ],
)
def test_an_address_that_will_not_do_stops_vgpud_with_the_reason(rig, address, expected):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = address.format(taken=taken.getsockname()[1])
        result = run(*rig.daemon_command("--metrics", address))
    assert result.returncode == 1 and re.search(f"--metrics: .*{expected}", result.stderr)
