"""What users type gives what they meant or a refusal, and never drives anybody's terminal."""

import contextlib
import json
import os
import sqlite3
import subprocess

import pytest

from tests.links.rig import assert_reaches, complaint, run
from tools import vgpu

CSI, OVERRIDE = "\u009b", "\u202e"


def test_a_tilde_and_blanks_mean_the_same_on_both_sides(rig, tls, monkeypatch):
    monkeypatch.setenv("HOME", str(rig.folder))
    monkeypatch.chdir(rig.folder)
    rig.state = "~/state"
    rig.tenant("add", "vm\r", "--listen", " unix:~/vm.sock ", "--listen", tls, "--gpus", "0 ")
    assert rig.shown("vm")["listen"] == [f"unix:{rig.folder.resolve()}/vm.sock", tls]
    rig.daemon()
    launcher = vgpu.run_with(server=" unix:~/vm.sock\r", trace="~/trace")
    assert run(*launcher, "nvidia-smi", "-L").stdout.startswith("GPU 0")
    assert "nvmlInit" in (rig.folder / "trace").read_text()
    assert_reaches({"server": f"{tls} ", "key": f"~/{rig.key_file('vm').name}"})
    assert (rig.folder / "state").exists() and not (rig.folder / "~").exists()


def test_names_may_not_differ_only_in_case(rig):
    rig.tenant("add", "vm1")
    for name, taken in (("VM1", "vm1"), ("Default", "default")):
        assert f'"{taken}" exists already' in complaint(rig.try_tenant("add", name))
    assert '"vm1"' in complaint(rig.try_tenant("remove", "VM1"))
    assert rig.shown("vm1")


def test_a_latin_1_path_is_served_and_spoils_nobodys_output(rig):
    odd = os.fsdecode(os.fsencode(rig.folder) + b"/caf\xe9")
    rig.tenant("add", "odd", "--listen", f"unix:{odd}/a.sock", "--listen", f"pci:{odd}/region")
    rig.tenant("add", "plain", "--listen", f"pci:{rig.folder}/region")
    rig.daemon("--listen", f"unix:{odd}/own.sock")
    assert_reaches({"server": f"unix:{odd}/a.sock"})
    assert rig.shown("odd")["listen"][0].endswith("/caf?/a.sock")
    assert rig.shown("default")["listen"][1].endswith("/caf?/own.sock")
    config = [vgpu.program("vgpu"), "config", "--state", rig.state]
    assert "not UTF-8" in complaint(run(*config, "libvirt", "odd"))
    assert "mem-path" in run(*config, "libvirt", "plain").stdout
    assert b"caf\xe9/region" in subprocess.check_output([*config, "qemu", "odd"])


@pytest.mark.parametrize("control", [CSI, OVERRIDE])
def test_control_characters_are_refused_and_not_echoed(rig, control):
    odd = f"a{control}b"
    for words in (
        ["add", odd],
        ["add", "vm", "--listen", f"unix:/{odd}"],
        ["add", "vm", "--memory", odd],
        ["quarantine", "default", "--reason", odd],
    ):
        assert control not in complaint(rig.try_tenant(*words))


def test_what_an_earlier_release_stored_stays_and_is_shown_safely(rig):
    address, reason = f"unix:{rig.folder}/a,unix:b{OVERRIDE}c ", f"by {CSI}2J{OVERRIDE}hand"
    rig.tenant("add", "vm", "--listen", "unix:/plain")
    rig.tenant("add", "other")
    with contextlib.closing(sqlite3.connect(rig.state / "vgpu.db")) as database, database:
        database.execute("UPDATE addresses SET address = ?", [address])
        database.execute("UPDATE tenants SET quarantine = ? WHERE name = 'vm'", [reason])
        database.execute("UPDATE tenants SET name = 'VM' WHERE name = 'other'")
    rig.tenant("set", "VM", "--weight", "2")
    daemon = rig.daemon()
    shown = rig.shown("vm")
    assert (shown["listen"], shown["quarantine"], shown["weight"]) == ([address], reason, 1)
    assert os.path.exists(address.removeprefix("unix:"))
    top = [vgpu.program("vgpu"), "top", "--state", rig.state]
    for text in (
        rig.tenant("list"),
        rig.tenant("list", "--json"),
        run(*top).stdout,
        run(*top, "--json").stdout,
        daemon.output(),
    ):
        assert "hand" in text and CSI not in text and OVERRIDE not in text


@pytest.mark.parametrize("size", ["4G", " 4096\r", "'4 GiB'"])
def test_the_software_devices_size_may_have_a_unit(rig, monkeypatch, size):
    monkeypatch.setenv("VGPU_SOFTWARE_MEMORY_MIB", size)
    rig.daemon()
    report = json.loads(run(vgpu.program("vgpu"), "smi", "--server", rig.local, "--json").stdout)
    assert report["gpus"][0]["memory.total"] == 4096


@pytest.mark.parametrize("backend", ["software", "null"])
def test_the_software_devices_capability_reaches_its_worker(monkeypatch, backend):
    monkeypatch.setenv("VGPU_SOFTWARE_CAPABILITY", " sm_120\r")
    shown = run(*vgpu.run_with(backend=backend), vgpu.program("vgpu"), "smi", "--json")
    assert json.loads(shown.stdout)["gpus"][0]["compute_cap"] == "12.0"


@pytest.mark.parametrize(
    "name",
    [
        "VGPU_SOFTWARE_MEMORY_MIB",
        "VGPU_SOFTWARE_DEVICES",
        "VGPU_SOFTWARE_CAPABILITY",
        "VGPU_DISABLE",
    ],
)
def test_a_bad_variable_is_blamed_and_not_the_driver(rig, monkeypatch, name):
    monkeypatch.setenv(name, "plenty")
    line = complaint(run(*rig.daemon_command()))
    assert name in line and "plenty" in line and "driver" not in line
