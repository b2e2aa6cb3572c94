"""Which of the host's GPUs a tenant gets."""

import json

import pytest

from tests.links.rig import OK, complaint, refusal, run, wait_until
from tools import vgpu
from tools.versions import FIXTURES, state


def seen(server):
    result = run(vgpu.program("vgpu"), "smi", "--server", server, "--json")
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["gpus"]


def uuids(server):
    return [gpu["uuid"] for gpu in seen(server)]


def identities(server):
    return [(gpu["uuid"], gpu["pci.bus_id"]) for gpu in seen(server)]


class Host:
    def __init__(self, rig, scenario):
        self.rig, self.scenario = rig, scenario

    def add(self, name, *options):
        self.rig.tenant("add", name, "--listen", self.server(name), *options)

    def server(self, name):
        return f"unix:{self.rig.folder}/{name}.sock"

    def start(self, name, **variables):
        program = self.scenario(self.server(name), "prepare pause decode", **variables)
        assert program.next_results(1) == [OK]
        return program

    def gpus(self, name):
        return self.rig.shown(name)["use"]["gpus"]

    def place(self, name, *options):
        self.add(name, *options)
        self.start(name)
        return self.gpus(name)


@pytest.fixture
def host(rig, scenario, monkeypatch):
    monkeypatch.setenv("VGPU_SOFTWARE_DEVICES", "3")
    rig.daemon()
    return Host(rig, scenario)


def test_a_tenant_sees_only_its_gpus_by_ordinal_or_uuid(rig, host):
    first, second, third = uuids(rig.local)
    host.add("vm", "--gpus", f"{third},0")
    assert uuids(host.server("vm")) == [first, third]
    program = host.start("vm", CUDA_VISIBLE_DEVICES="1")
    assert [size > 0 for size in rig.shown("vm")["use"]["gpu_memory"]] == [False, True]
    rig.tenant("set", "vm", "--gpus", "1")
    assert program.finish() == ([OK, OK], [])
    wait_until(lambda: host.gpus("vm") == [])
    host.start("vm")
    assert host.gpus("vm") == [1]
    rig.tenant("set", "vm", "--gpus", "all")
    assert uuids(host.server("vm")) == [first, third, second]


def test_ordinals_count_the_gpus_that_vgpud_sees(rig, scenario, monkeypatch):
    monkeypatch.setenv("VGPU_SOFTWARE_DEVICES", "3")
    rig.start(["env", "CUDA_VISIBLE_DEVICES=2,0", *rig.daemon_command()])
    host = Host(rig, scenario)
    host.add("vm", "--gpus", "1")
    assert uuids(host.server("vm")) == uuids(rig.local)[1:]


def test_a_gpu_that_the_host_lacks_is_named_to_both_sides(rig, host):
    line = complaint(rig.try_tenant("add", "vm", "--listen", host.server("vm"), "--gpus", "0,3"))
    assert "is saved" in line and "the host has no GPU 3" in line
    assert "the host has no GPU 3" in refusal({"server": host.server("vm")})


def test_a_pool_gives_the_gpu_with_the_least_weight_on_it(host):
    assert host.place("heavy", "--pool", "1,2", "--weight", "3") == [1]
    assert host.place("a", "--pool", "1,2") == [2]
    assert host.place("b", "--pool", "1,2") == [2]
    assert host.place("c", "--pool", "all") == [0]
    host.start("heavy")
    assert host.gpus("heavy") == [1]


def test_a_pool_passes_over_a_gpu_on_which_the_quota_does_not_fit(rig, host):
    size = seen(rig.local)[0]["memory.total"] << 20
    assert host.place("large", "--gpus", "0", "--memory", str(size * 3 // 4)) == [0]
    assert host.place("busy", "--gpus", "1", "--weight", "5") == [1]
    assert host.place("half", "--pool", "0,1", "--memory", str(size // 2)) == [1]
    assert host.place("small", "--pool", "0,1", "--memory", str(size // 8)) == [0]


def test_an_idle_tenant_moves_and_the_uuid_and_address_that_it_knows_still_work(rig, host):
    """Ollama notes them once, and looks for the same in each later process."""
    host.add("vm", "--pool", "0,1")
    (gpu,) = seen(host.server("vm"))
    uuid = gpu["uuid"]
    program = host.start("vm")
    assert host.gpus("vm") == [0] and program.finish() == ([OK, OK], [])
    wait_until(lambda: host.gpus("vm") == [])
    assert host.place("other", "--pool", "0,1") == [0]
    program = host.start("vm", CUDA_VISIBLE_DEVICES=uuid)
    assert [each["pci.bus_id"] for each in seen(host.server("vm"))] == [gpu["pci.bus_id"]]
    assert host.gpus("vm") == [1] and program.finish() == ([OK, OK], [])
    assert uuids(host.server("other")) != [uuid]


@pytest.mark.parametrize("first", ["--pool 0,1", "--gpus 1", "--gpus all"])
def test_a_tenants_gpu_is_the_same_to_it_wherever_it_is_put(rig, scenario, monkeypatch, first):
    monkeypatch.setenv("VGPU_SOFTWARE_DEVICES", "3")
    daemon, host = rig.daemon(), Host(rig, scenario)
    host.add("vm", *first.split())
    known = identities(host.server("vm"))[0]
    for option, value, count in [("--gpus", "2", 1), ("--gpus", "all", 3), ("--pool", "1,2", 1)]:
        rig.tenant("set", "vm", option, value)
        now = identities(host.server("vm"))
        assert now[0] == known
        assert [len(set(column)) for column in zip(*now, strict=True)] == [count, count]
    daemon.popen.terminate()
    daemon.popen.wait(30)
    rig.tenant("set", "vm", "--gpus", "0")
    rig.start(["env", "CUDA_VISIBLE_DEVICES=2", *rig.daemon_command()])
    assert identities(host.server("vm")) == [known]
    host.start("vm", CUDA_VISIBLE_DEVICES=known[0])


def test_released_tenants_keep_their_uuids_even_if_they_move_first(rig, scenario, monkeypatch):
    monkeypatch.setenv("VGPU_SOFTWARE_DEVICES", "3")
    state.restore(FIXTURES / "state-1", rig.state)
    host = Host(rig, scenario)
    for name in ("vm", "limited"):
        rig.tenant("set", name, "--gpus", "2", "--listen", host.server(name))
    rig.daemon()
    # What that release showed them on the software device: GPU 0's, and their pool's.
    assert uuids(host.server("vm")) == uuids(rig.local)[:1]
    assert uuids(host.server("limited")) == ["GPU-158d7704-4125-f554-deae-6cf8a7d71451"]
