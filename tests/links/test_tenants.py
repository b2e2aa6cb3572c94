"""The tenant store, the state folder, and how a running vgpud follows them."""

import json
import os
import signal
import socket
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.links.rig import LOST, OK, assert_reaches, complaint, refusal, run, wait_until
from tools import vgpu


def listed(rig):
    listing = json.loads(rig.tenant("list", "--json"))
    assert listing["format"] == 1
    return {tenant["name"]: tenant["listen"] for tenant in listing["tenants"]}


def test_looking_creates_nothing(rig):
    assert listed(rig) == {"default": []}
    assert 'no tenant "vm"' in complaint(rig.try_tenant("key", "vm"))
    assert not rig.state.exists()


def test_tenants_are_kept_with_no_daemon_running(rig):
    odd = """unix:/tmp/"it's" \\ café; --"""
    rig.tenant("add", "b", "--listen", "tls://HOST:7443", "--listen", odd, "--listen", odd)
    rig.tenant("add", "a")
    assert listed(rig) == {"a": [], "b": ["tls://host:7443", odd], "default": []}
    assert odd in rig.tenant("list")
    secrets = [rig.tenant("key", name).split(":")[2] for name in ("a", "b", "default", "a")]
    assert len(set(secrets)) == 3 and secrets[0] == secrets[3]


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ("add vm", "exists already"),
        ("add ../up", "cannot be a tenant's name"),
        ("add new --listen unix:/b --listen pci:/a", 'pci:/a belongs to the tenant "vm"'),
        ("add new --listen pci://no/such/../.././a", 'pci:/a belongs to the tenant "vm"'),
        ("set default --listen pci:/a", 'pci:/a belongs to the tenant "vm"'),
        ("add new --listen pci:auto", "for the agent in a VM"),
        ("set vm --listen 7443", "tls://HOST:PORT"),
        ("set vm", "needs something to change"),
        ("set ghost --listen unix:/b", 'no tenant "ghost"'),
        ("remove ghost", 'no tenant "ghost"'),
        ("remove default", "cannot be removed"),
        ("remove vm ghost", '"ghost" is not an option'),
        ("key", "needs a tenant's name"),
        ("key ghost --new", 'no tenant "ghost"'),
        ("remove vm --new", "--new is for key"),
        ("add new --listen unix:/b,unix:/c", "several addresses"),
        ("rename vm", "say add, set"),
    ],
)
def test_a_refused_change_changes_nothing(rig, words, expected):
    rig.tenant("add", "vm", "--listen", "pci:/a")
    assert expected in complaint(rig.try_tenant(*words.split()))
    assert listed(rig) == {"default": [], "vm": ["pci:/a"]}


def test_many_commands_may_create_the_store_at_once(rig):
    names = [f"vm{number}" for number in range(8)]
    with ThreadPoolExecutor(len(names)) as pool:
        list(pool.map(lambda name: rig.tenant("add", name), names))
    assert list(listed(rig)) == ["default", *names]


def test_the_state_is_private_whatever_the_umask(rig):
    previous = os.umask(0)
    try:
        rig.daemon()
    finally:
        os.umask(previous)
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in rig.state.iterdir()}
    # It is there once a worker is ready, and each tenant's folder in it is private.
    assert not modes.pop("tenants", 0) & 0o022
    assert modes == {"vgpu.db": 0o600, "vgpud.lock": 0o600, "admin.sock": 0o600}
    assert stat.S_IMODE(rig.state.stat().st_mode) == 0o700


@pytest.mark.parametrize("name", ["vm", "default"])
def test_a_new_key_shuts_out_the_old_one_and_changes_nothing_else(rig, tls, scenario, name):
    rig.add("vm", tls)
    rig.tenant("set", name, "--listen", tls, "--memory", "1G")
    rig.daemon()
    old = {"server": tls, "key": rig.key_file(name)}
    program = scenario(rig.agent(old)[1], "prepare pause decode")
    assert program.next_results(1) == [OK]
    before = rig.shown(name)
    new = rig.tenant("key", name, "--new")
    assert new == rig.tenant("key", name) != old["key"].read_text()
    assert rig.shown(name) == before
    assert "wrong key" in refusal(old)
    assert_reaches({"server": tls, "key": rig.key_file(name)})
    assert program.finish() == ([OK, OK], [])


def test_a_second_daemon_on_one_folder_is_refused(rig, tls):
    rig.daemon()
    assert "another vgpud is using the state folder" in complaint(run(*rig.daemon_command()))
    assert_reaches(rig.add("vm", tls))


def test_private_daemons_run_side_by_side_with_no_state(rig):
    private = vgpu.run_with(backend="null")
    # vgpud is the first child of "vgpu run", and would hold its state folder's lock open.
    script = "for pid in $(cat /proc/$PPID/task/$PPID/children); do ls -l /proc/$pid/fd; done"
    result = run(*private, *private, "sh", "-c", script)
    assert result.stderr.count("vgpu: using") == 2
    assert "signalfd" in result.stdout and "vgpud.lock" not in result.stdout


def test_the_daemons_own_addresses_serve_the_default_tenant(rig, tls):
    rig.daemon("--listen", tls)
    assert_reaches({"server": tls, "key": rig.key_file("default")})
    line = complaint(rig.try_tenant("add", "vm", "--listen", rig.local))
    assert 'belongs to the tenant "default"' in line


def test_a_running_daemon_follows_changes_even_in_a_deep_folder(rig, tls, scenario):
    rig.state /= "deep" * 50
    rig.daemon()
    first = rig.add("vm", f"unix:{rig.folder}/vm.sock")
    program = scenario(first["server"], "prepare pause decode")
    assert program.next_results(1) == [OK]
    rig.tenant("set", "vm", "--listen", tls)
    assert_reaches({"server": tls, "key": rig.key_file("vm")})
    assert "No such file" in refusal(first)
    assert program.finish() == ([OK, OK], [])


def test_tenants_that_share_an_address_stay_apart(rig, tls, scenario):
    rig.daemon()
    ways = {name: rig.add(name, tls) for name in ("goes", "stays")}
    programs = {}
    for name, way in ways.items():
        programs[name] = scenario(rig.agent(way, name)[1], "prepare pause allocate")
        assert programs[name].next_results(1) == [OK]
        (rig.state / "tenants" / name / "worker/kernel").touch()

    rig.tenant("remove", "goes")
    assert programs["goes"].finish()[0] == [OK, LOST]
    assert programs["stays"].finish() == ([OK, OK], [])
    assert {path.name for path in (rig.state / "tenants").iterdir()} - {"default"} == {"stays"}
    assert 'no tenant "goes"' in refusal(ways["goes"])
    rig.add("goes", tls)
    assert "wrong key" in refusal(ways["goes"])


def test_an_address_that_is_taken_stops_nobody_and_is_tried_again(rig):
    with socket.create_server(("127.0.0.1", 0)) as squatter:
        taken = f"tls://127.0.0.1:{squatter.getsockname()[1]}"
        way = rig.add("vm", taken)
        daemon = rig.daemon()
        assert "tenant vm: cannot listen" in daemon.output()
        assert_reaches(rig.add("other", f"unix:{rig.folder}/other.sock"))
        line = complaint(rig.try_tenant("add", "late", "--listen", taken))
        assert "is saved" in line and "Address already in use" in line
    daemon.wait_for(f"listening on {taken}.* tenant vm")
    assert_reaches(way)


@pytest.mark.parametrize("kind", ["unix", "pci"])
def test_another_spelling_of_a_path_is_the_same_address(rig, monkeypatch, kind):
    monkeypatch.chdir(rig.folder)
    rig.tenant("add", "owner", "--listen", f"{kind}:./later/x")
    assert listed(rig)["owner"] == [f"{kind}:{rig.folder.resolve()}/later/x"]
    Path("real").mkdir()
    for link in ("later", "link"):
        Path(link).symlink_to("real")
    for path in ("real/x", "./link//x", f"{rig.folder}/real/../link/x"):
        result = rig.try_tenant("add", "other", "--listen", f"{kind}:{path}")
        assert 'belongs to the tenant "owner"' in complaint(result)


def test_a_folder_that_is_missing_or_unused_is_named(rig):
    assert f"{rig.state} does not exist" in rig.try_tenant("list").stderr
    assert "does not exist" in complaint(rig.try_tenant("key", "vm"))
    first = rig.try_tenant("key", "default")
    assert first.stdout.startswith("vgpu-key-1:") and "did not exist" in first.stderr
    assert f"saved in {rig.state}, which no vgpud" in rig.try_tenant("add", "vm").stderr
    rig.daemon()
    for words in ("add other", "remove vm", "list", "key default"):
        assert rig.try_tenant(*words.split()).stderr == ""


def test_a_daemon_under_nohup_outlives_its_terminal(rig):
    daemon = rig.start(["nohup", *rig.daemon_command()])
    daemon.popen.send_signal(signal.SIGHUP)
    assert_reaches({"server": rig.local})
    assert_reaches({"server": rig.local})


def test_a_deleted_socket_comes_back(rig):
    rig.daemon()
    path = rig.folder / "default.sock"
    path.unlink()
    rig.tenant("add", "vm")
    assert_reaches({"server": rig.local})
    path.unlink()
    wait_until(path.exists)
    assert_reaches({"server": rig.local})


def test_a_server_that_stops_leaves_what_has_taken_its_path(rig):
    for server, address in [(rig.daemon(), rig.local), rig.agent({"server": rig.local})]:
        path = Path(address.removeprefix("unix:"))
        (rig.folder / "new").write_text("mine")
        (rig.folder / "new").replace(path)
        server.popen.terminate()
        server.popen.wait(30)
        assert path.read_text() == "mine"
