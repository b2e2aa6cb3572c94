"""What "vgpu tenant" accepts, keeps and shows."""

import re
import signal
import subprocess
import threading
import time

import pytest

from tests.links.rig import OK, assert_reaches, complaint, wait_until
from tools import vgpu

MIB, GIB = 1 << 20, 1 << 30
UNLIMITED = dict.fromkeys(
    ["memory", "host_memory", "ceiling", "call_rate", "processes", "kernel_time", "faults"]
) | {"weight": 1, "gpus": None, "pool": None, "quarantine": None, "silence": None}
OPTIONS = {
    "--memory": "8G",
    "--host-memory": "512M",
    "--weight": "3",
    "--ceiling": "50%",
    "--call-rate": "1000",
    "--processes": "4",
    "--kernel-time": "1500ms",
    "--faults": "2",
    "--silence": "1h",
    "--gpus": "2, gpu-00FF",
}
CHOSEN = UNLIMITED | {
    "memory": 8 * GIB,
    "host_memory": 512 * MIB,
    "weight": 3,
    "ceiling": 50,
    "call_rate": 1000,
    "processes": 4,
    "kernel_time": 1.5,
    "faults": 2,
    "silence": 3600,
    "gpus": ["2", "GPU-00ff"],
}


def settings(rig, name):
    tenant = rig.shown(name)
    return {key: tenant[key] for key in UNLIMITED}


@pytest.mark.parametrize(("action", "name"), [("add", "vm"), ("set", "default")])
def test_each_setting_is_kept_and_can_be_removed_alone(rig, action, name):
    rig.tenant(action, name, *[word for pair in OPTIONS.items() for word in pair])
    expected = dict(CHOSEN)
    for option in OPTIONS:
        assert settings(rig, name) == expected
        rig.tenant("set", name, option, "none")
        key = option.removeprefix("--").replace("-", "_")
        expected[key] = UNLIMITED[key]
    assert settings(rig, name) == UNLIMITED


def test_only_a_tenant_that_was_added_is_bounded_by_default(rig):
    assert settings(rig, "default") == UNLIMITED | {"silence": 600}
    rig.tenant("add", "vm")
    fresh = settings(rig, "vm")
    assert settings(rig, "default") == UNLIMITED | {"silence": 600}
    assert (fresh["kernel_time"], fresh["faults"]) == (60, 5) and fresh["host_memory"] > 64 * MIB
    rig.tenant("set", "vm", "--host-memory", "none", "--faults", "9")
    assert settings(rig, "vm") == fresh | {"host_memory": None, "faults": 9}
    rig.tenant("set", "vm", "--host-memory", "default", "--faults", "default")
    assert settings(rig, "vm") == fresh


def test_a_limit_and_the_addresses_change_apart(rig):
    rig.tenant("add", "vm", "--listen", "unix:/a", "--weight", "2")
    rig.tenant("set", "vm", "--memory", "1G")
    assert rig.shown("vm")["listen"] == ["unix:/a"]
    rig.tenant("set", "vm", "--listen", "none")
    assert [rig.shown("vm")[key] for key in ("listen", "weight", "memory")] == [[], 2, GIB]


def test_sizes_are_taken_as_people_type_them(rig):
    typed = [["8G"], ["8gb"], ["8 GiB"], ["8", "GiB"], ["0.5G"]]
    for number, words in enumerate(typed):
        rig.tenant("add", "--memory", *words, f"vm{number}")
    sizes = [rig.shown(f"vm{number}")["memory"] for number in range(len(typed))]
    assert sizes == [8 * GIB] * 4 + [512 * MIB]


def test_a_bad_value_is_refused_with_the_reason_and_changes_nothing(rig):
    rig.tenant("add", "vm")
    before = rig.tenant("list", "--json")
    for words, expected in {
        "--memory lots": '--memory: "lots" is not a size, such as',
        "--memory -1G": "is not a size",
        "--memory 8": "no unit counts bytes",
        "--memory 0": 'too small. Give a value from 1M to 1024T, or "none"',
        "--host-memory 99999999T": "too large",
        "--weight 0": "too small. Give a value from 1 to 10000",
        "--weight 1.5": "is not a whole number",
        "--weight 18446744073709551617": "too large",
        "--ceiling 101": "from 1% to 100%",
        "--kernel-time soon": "is not a time",
        "--gpus first": '"first" does not name a GPU',
        "--gpus 0,": "does not name a GPU",
        "--pool 1,01": "GPU 1 is named twice",
        "--gpus 0 --pool 1": "only one of them",
        "--reason why": "--reason is for quarantine",
    }.items():
        for action in (["set", "vm"], ["add", "new"]):
            result = rig.try_tenant(*action, "--processes", "3", *words.split())
            assert expected in complaint(result)
    assert "--weight is for add and set" in complaint(rig.try_tenant("list", "--weight", "1"))
    assert "one line" in complaint(rig.try_tenant("quarantine", "vm", "--reason", "a\nb"))
    assert rig.tenant("list", "--json") == before


def test_the_table_shows_limits_and_live_use(rig, scenario):
    address = f"unix:{rig.folder}/vm.sock"
    rig.tenant("add", "vm", "--listen", address, "--listen", f"{address}2", "--memory", "1.5G")
    rig.tenant("set", "vm", "--processes", "4", "--pool", "all", "--ceiling", "50", "--faults=none")
    rig.tenant("add", "bad", "--weight", "3")
    rig.tenant("quarantine", "bad", "--reason", "unpaid")

    def table():
        return [re.split(r"  +", line) for line in rig.tenant("list").splitlines()]

    assert table() == [
        ["NAME", "PROCESSES", "MEMORY", "WEIGHT", "GPUS", "LISTEN"],
        ["bad", "-", "-", "3", "all", "(nowhere)"],
        ["", "quarantined by the operator: unpaid"],
        ["default", "-", "-", "1", "all", "(vgpud's own --listen)"],
        ["vm", "-/4", "-/1.5G", "1", "one of all", address],
        ["", f"{address}2"],
        ["", "ceiling 50%, faults none"],
    ]
    assert rig.shown("vm")["use"] is None
    rig.daemon()
    program = scenario(address, "allocate pause")
    assert program.next_results(1) == [OK]
    assert table()[3:5] == [
        ["default", "0", "0", "1", "all", rig.local],
        ["vm", "1/4", "2M/1.5G", "1", "0 of all", address],
    ]
    assert [each["pid"] for each in rig.shown("vm")["use"]["programs"]] == [program.popen.pid]
    assert rig.shown("default")["listen"] == [rig.local]


def test_no_acknowledged_change_is_lost_when_vgpud_or_the_command_is_killed(rig):
    rig.tenant("add", "vm", "--weight", "1", "--processes", "1")
    stored, statuses = 1, []
    for value in range(2, 18):
        daemon = rig.start(rig.daemon_command("--backend", "null"))
        words = ["set", "vm", "--weight", str(value), "--processes", str(value)]
        command = [vgpu.program("vgpu"), "tenant", *words, "--state", rig.state]
        began = time.monotonic()
        rig.tenant("set", "vm", "--faults", str(value))
        usual = time.monotonic() - began
        change = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        victim = daemon.popen if value % 2 else change
        killer = threading.Timer(usual * (value - 2) / 16, victim.kill)
        killer.start()
        statuses.append(change.wait(60))
        killer.join()
        daemon.popen.kill()
        daemon.popen.wait()
        tenant = rig.shown("vm")
        assert tenant["faults"] == value and tenant["weight"] == tenant["processes"]
        assert tenant["weight"] in ({stored, value} if statuses[-1] < 0 else {value})
        stored = tenant["weight"]
    assert -signal.SIGKILL in statuses


def test_vgpud_restores_its_admin_socket_and_finds_the_change_that_it_missed(rig):
    daemon = rig.daemon()
    daemon.popen.send_signal(signal.SIGSTOP)
    (rig.state / "admin.sock").unlink()
    way = rig.add("vm", f"unix:{rig.folder}/vm.sock")
    daemon.popen.send_signal(signal.SIGCONT)
    daemon.wait_for("listening on .* tenant vm")
    assert_reaches(way)
    wait_until(lambda: rig.shown("vm")["use"])
    assert (rig.state / "admin.sock").stat().st_mode & 0o777 == 0o600


def test_a_new_tenant_inherits_no_files_from_a_removal_that_was_cut_short(rig):
    rig.tenant("add", "kept")
    for name in ("kept", "vm"):
        (rig.state / "tenants" / name).mkdir(parents=True)
        rig.try_tenant("add", name)
    assert [path.name for path in (rig.state / "tenants").iterdir()] == ["kept"]
