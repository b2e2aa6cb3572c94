"""What a worker can do with no sandbox, with each layer alone, and with all that vgpud can get."""

import os
from socket import AF_INET, AF_UNIX, SOCK_DGRAM, SOCK_STREAM

import pytest

from tests.links.rig import OK, run, workers
from tests.sandbox.site import LAYERS, missing_layers, needs_root, only, status_of

# What NVIDIA's driver is known to do as it starts, and later.
DRIVER_NEEDS = [
    "thread cuda-EvtHandlr",
    "memfd cuda",
    "listen @cuda-uvmfd-",
    "reserve 8",
    "read /proc/sys/vm/mmap_min_addr",
    "read /proc/devices",
    "read /proc/self/maps",
    "read /proc/self/fd",
    "read /sys/devices/system/cpu/online",
    "write /dev/null",
    "load libopenblas.so.0",
    "keep CUDA_CACHE_PATH",
    "keep VGPU_WORKER_FOLDER",
]

CAPABILITIES = "+setuid,+setgid,+chown,+dac_override,+kill"


def trespasses(site):
    """For each layer, attempts that it stops by itself. The daemon's pid is filled in later."""
    shared = site.file("shared", 0o666)
    files = [f"read {shared}", f"write {shared}", f"create {site.public}/planted"]
    files += [f"read {site.state}/vgpu.db", f"write {site.driver}/libcuda.so.1.spare"]
    (site.driver / "libcuda.so.1.spare").touch()
    internet = [
        f"tcp {site.server(AF_INET, SOCK_STREAM, ('127.0.0.1', 0))}",
        f"udp {site.server(AF_INET, SOCK_DGRAM, ('127.0.0.1', 0))}",
        "connect " + site.server(AF_UNIX, SOCK_STREAM, f"\0{site.public}"),
    ]
    admin = f"connect {site.state}/admin.sock"
    sockets = [
        admin,
        f"connect {site.server(AF_UNIX, SOCK_STREAM, f'{site.public}/stream')}",
        f"datagram {site.server(AF_UNIX, SOCK_DGRAM, f'{site.public}/datagram')}",
    ]
    inside_vgpud = ["read /proc/{pid}/root/proc/devices"]
    return {
        "environment": ["variable SECRET"],
        "limits": ["files 4097"],
        "network": internet,
        "mounts": [*files, *sockets, f"chmod {shared}"],
        "landlock": [*files, *inside_vgpud, "link /"],
        "uid": [f"read {site.file('private', 0o600)}", admin, "signal {pid}", *inside_vgpud],
        "privileges": ["privileges -"],
        "dumps": ["dump -"],
        "seccomp": [*internet, *sockets, "signal {pid}", "fork -", "link /", f"chmod {shared}"],
    }


def aimed_at(daemon, attempts):
    return [each.replace("{pid}", str(daemon.popen.pid)) for each in attempts]


def test_with_no_sandbox_every_attempt_succeeds(site):
    attempts = [each for some in trespasses(site).values() for each in some]
    daemon = site.daemon("--sandbox-without", "all")
    attempts = aimed_at(daemon, attempts)
    assert site.successes(daemon, attempts) == attempts


@pytest.mark.parametrize("layer", [each for each in LAYERS if each != "hmm"])
def test_a_layer_holds_by_itself(site, layer):
    attempts = trespasses(site)[layer]
    daemon = site.daemon(*only(layer))
    if reason := missing_layers(daemon).get(layer):
        pytest.skip(reason)
    assert site.successes(daemon, aimed_at(daemon, attempts)) == []


def as_this_user(site):
    return set()


def as_ordinary_user(site):
    site.as_ordinary_user()
    return {"uid"}


def as_service_user(site):
    granted = f"{CAPABILITIES},+sys_admin"
    site.as_ordinary_user(f"--inh-caps={granted}", f"--ambient-caps={granted}", "--no-new-privs")
    return set()


def as_root_of_a_container(site):
    site.launcher = ["setpriv", f"--bounding-set=-all,{CAPABILITIES}"]
    return {"network", "mounts"}


@pytest.mark.parametrize(
    "start",
    [
        as_this_user,
        pytest.param(as_ordinary_user, marks=needs_root),
        pytest.param(as_service_user, marks=needs_root),
        pytest.param(as_root_of_a_container, marks=needs_root),
    ],
)
def test_the_whole_sandbox_allows_the_driver_and_nothing_else(site, start):
    stopped_by = trespasses(site)
    lacking = start(site)
    if run(*site.launcher, "true").returncode != 0:
        pytest.skip("root lacks those capabilities here")
    daemon = site.daemon()
    missing = missing_layers(daemon)
    assert lacking <= set(missing)
    attempts = [each for layer, some in stopped_by.items() if layer not in missing for each in some]
    assert site.successes(daemon, DRIVER_NEEDS + aimed_at(daemon, attempts)) == DRIVER_NEEDS

    program = site.scenario(site.address, "prepare pause")
    assert program.next_results(1) == [OK]
    worker = status_of(max(workers(daemon)))
    assert int(*worker["CapPrm"], 16) == int(*worker["CapAmb"], 16) == 0
    if beyond := set(missing) - lacking - ({"uid"} if os.geteuid() else set()):
        pytest.skip(f"the rest holds, but this machine lacks {beyond}")


@pytest.mark.parametrize(
    ("start", "without"),
    [
        (as_this_user, "seccomp"),
        (as_ordinary_user, "landlock"),
        (as_ordinary_user, "network,mounts"),
    ],
)
def test_a_tenant_cannot_reach_another(site, start, without):
    start(site)
    theirs, pci = site.public / "other.sock", site.public / "other.pci"
    site.tenant("add", "other", "--listen", f"unix:{theirs}", "--listen", f"pci:{pci}")
    daemon = site.daemon("--sandbox-without", without)
    if {"uid", "mounts", "landlock"} <= {*missing_layers(daemon), *without.split(",")}:
        pytest.skip("this machine has no layer that guards files")
    program = site.scenario(f"unix:{theirs}", "prepare pause decode")
    assert program.next_results(1) == [OK]
    (worker,) = workers(daemon)
    kept = site.state / "tenants/other/worker/kept"
    kept.touch()
    attempts = [f"read {kept}", f"read {pci}", f"connect {theirs}", f"signal {worker}"]
    attempts += [f"read /proc/{worker}/{part}" for part in ("mem", "maps", "fd/4", "cwd/.")]
    attempts += [f"write /proc/{worker}/{part}" for part in ("oom_score_adj", "comm")]
    assert site.successes(daemon, attempts) == []
    assert program.finish() == ([OK, OK], [])
