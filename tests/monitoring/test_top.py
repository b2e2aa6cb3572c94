"""vgpu top, in a pipe and on a terminal."""

import json
import os
import signal
from pathlib import Path

import pytest

from tests.links.rig import OK, run, wait_until
from tools import vgpu
from tools.terminal import Terminal, open_terminal


def test_a_pipe_gets_one_plain_table(host, scenario):
    program = scenario(host.vm, "allocate allocate pause")
    assert program.next_results(2) == [OK, OK]
    text = host.top()
    assert "\x1b" not in text
    _, groups, titles, *rows = text.splitlines()
    assert titles.split()[:5] == ["TENANT", "PROCS", "MEMORY", "QUOTA", "WEIGHT"]
    assert titles.count("p50   p95   p99") == 2 and "QUEUE WAIT" in groups and "LATENCY" in groups
    assert sorted(row.split()[:5] for row in rows) == [
        ["default", "0", "0", "-", "1"],
        ["vm", "1", "2.0M", "64M", "3"],
    ]


def test_json_has_the_interval_apart_from_the_totals(host, scenario):
    assert scenario(host.vm, "prepare decode").finish() == ([OK, OK], [])
    host.wait_for("processes", 0)
    tenant = host.report()
    total, recent = tenant["total"], tenant["recent"]
    assert total["calls"] == host.metric("calls_total") > total["round_trips"] > 0
    latency = total["call_latency_seconds"]
    assert 0 < latency["p50"] <= latency["p95"] <= latency["p99"]
    assert latency["sum"] == pytest.approx(host.metric("call_latency_seconds_sum"))
    assert recent["calls"] == 0 and recent["call_latency_seconds"]["p50"] is None


def test_a_series_of_reports_misses_and_repeats_nothing(host, scenario):
    top = host.rig.stack.enter_context(
        open_terminal(host.top_command("--json", "--interval", "20ms", "--count", "100000"))
    )
    top.wait_for("\n")
    assert scenario(host.vm, "prepare decode").finish() == ([OK, OK], [])
    host.wait_for("processes", 0)
    calls = host.metric("calls_total")

    def reports():
        lines = top.read().splitlines()[:-1]
        return [
            each for line in lines for each in json.loads(line)["tenants"] if each["name"] == "vm"
        ]

    wait_until(lambda: reports() and reports()[-1]["total"]["calls"] == calls)
    assert sum(each["recent"]["calls"] for each in reports()) == calls


@pytest.fixture
def live(host):
    with open_terminal(host.top_command("--interval", "50ms"), columns=100, rows=24) as terminal:
        terminal.wait_for("TENANT")
        yield terminal


def test_the_terminal_is_left_as_it_was_found(host):
    for ending in (None, signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        with open_terminal(host.top_command("--interval", "10ms")) as terminal:
            terminal.wait_for("TENANT")
            assert not terminal.is_as_found()
            if ending:
                terminal.popen.send_signal(ending)
            else:
                terminal.type("q")
            assert terminal.finish() == (-ending if ending else 0)
            assert terminal.is_as_found()


def test_suspending_gives_the_terminal_back_until_it_resumes(live):
    live.popen.send_signal(signal.SIGTSTP)
    wait_until(lambda: "(stopped)" in Path(f"/proc/{live.popen.pid}/status").read_text())
    wait_until(live.is_as_found)
    os.kill(live.popen.pid, signal.SIGCONT)
    wait_until(lambda: not live.is_as_found() and "TENANT" in live.text())


def fits(terminal: Terminal):
    lines = terminal.text().splitlines()
    return len(lines) <= terminal.rows and all(len(line) <= terminal.columns for line in lines)


def test_it_follows_changes_and_fits_a_small_window(host, live):
    for name in ("a", "b", "c"):
        host.rig.tenant("add", name)
    live.wait_for("\nc ")
    assert "TRIPS/S" in live.text()
    live.resize(columns=70, rows=6)
    wait_until(lambda: "and 3 more" in live.text())
    assert fits(live) and live.text().count("p99") == 2 and "TRIPS/S" not in live.text()


def test_a_quarantine_is_shown_with_its_reason(host):
    host.rig.tenant("quarantine", "vm", "--reason", 'a "naïve" \\ note')
    reason = host.report()["quarantine"]
    assert reason.endswith('a "naïve" \\ note') and f"quarantined {reason}" in host.top()


def test_it_outlasts_a_restart_of_vgpud(host, live):
    host.daemon.popen.terminate()
    host.daemon.popen.wait()
    wait_until(lambda: "no vgpud is using" in live.text())
    host.start()
    wait_until(lambda: "TENANT" in live.text())


@pytest.mark.parametrize(
    ("words", "status", "expected"),
    [
        ("--json", 1, "no vgpud is using"),
        ("--interval 0", 2, "from 10ms"),
        ("--count many", 2, "whole number"),
    ],
)
def test_a_mistake_gets_one_line(tmp_path, words, status, expected):
    result = run(vgpu.program("vgpu"), "top", "--state", tmp_path, *words.split())
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (status, "") and expected in line
