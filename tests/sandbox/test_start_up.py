"""What vgpud says and does about its sandbox, and the uids and folders that it hands out."""

import os
import shutil
import subprocess

import pytest

from tests.links.rig import LOST, NO_DEVICE, OK, run, workers
from tests.sandbox.site import missing_layers, needs_root, status_of
from tools import vgpu


def refusal(site, *options):
    result = run(*site.command(*options), env=site.environment)
    assert result.returncode != 0
    return result.stderr.splitlines()[0]


@pytest.mark.parametrize("backend", ["nvidia", "auto"])
def test_a_sandbox_that_breaks_the_driver_is_named_with_the_remedy(site, backend):
    site.tell_driver("needs", ["fork -"])
    line = refusal(site, "--backend", backend)
    assert "works, but not in the sandbox" in line and "--sandbox-without seccomp." in line
    assert "without seccomp" in site.daemon("--sandbox-without", "seccomp").output()


@pytest.mark.parametrize("backend", ["nvidia", "auto"])
@pytest.mark.parametrize("kind", ["hmm", "ats"])
def test_any_gpu_that_reaches_pageable_memory_stops_vgpud(site, backend, kind):
    site.environment["VGPU_SOFTWARE_DEVICES"] = "3"
    site.tell_driver(kind, [])
    line = refusal(site, "--backend", backend)
    assert "GPU 2" in line and "uvm_disable_hmm=1" in line and "--sandbox-without hmm" in line
    assert ("uvm_ats_mode=0" in line) == (kind == "ats")
    assert site.successes(site.daemon("--sandbox-without", "hmm"), ["memfd cuda"])


@pytest.mark.parametrize("ready_workers", ["0", "1"])
def test_a_worker_whose_gpu_reaches_pageable_memory_serves_nobody(site, ready_workers):
    site.daemon("--ready-workers", ready_workers)
    site.tell_driver("hmm", [])
    results, (line,) = site.scenario(site.address, "init").finish()
    assert results == [NO_DEVICE] and "uvm_disable_hmm=1" in line


def test_a_folder_can_be_opened_to_the_driver(site):
    site.tell_driver("needs", [f"read {site.file('licence', 0o644)}"])
    daemon = site.daemon("--sandbox-read", site.public)
    attempts = [f"read {site.public}/licence", f"write {site.public}/licence"]
    assert site.successes(daemon, attempts) == attempts[:1]


def test_a_library_may_be_a_link_into_another_folder(site):
    (site.public / "cuda").mkdir()
    (site.public / "cuda").chmod(0o755)
    real = shutil.copy(site.driver / "libvgpu-software.so", site.public / "cuda/libcublas.so.13.0")
    (site.driver / "libcublas.so.13").unlink()
    (site.driver / "libcublas.so.13").symlink_to(real)
    assert site.successes(site.daemon(), ["load libcublas.so.13"])


def test_a_state_folder_that_workers_could_read_is_refused(site):
    site.state = site.driver / "state"
    site.as_ordinary_user()
    assert f"the state folder lies in {site.driver}" in refusal(site)


@pytest.mark.parametrize(
    ("option", "value", "expected"),
    [
        ("--sandbox-without", "uid,secomp", 'no layer "secomp"'),
        ("--sandbox-read", "relative", "an absolute path"),
        ("--uids", "0-100", "from 1000 up"),
        ("--uids", "70000", "two or more"),
        ("--ready-workers", "many", "a number"),
    ],
)
def test_a_bad_option_is_refused_with_the_reason(option, value, expected):
    result = run(vgpu.program("vgpud"), option, value, "--help")
    assert result.returncode == 2 and expected in result.stderr


def test_a_layer_that_start_up_found_is_never_skipped(site):
    """In a user namespace of the test's own, whose limit on network namespaces then falls to 0."""
    site.launcher = ["unshare", "--user", "--map-root-user"]
    if run(*site.launcher, "unshare", "--net", "true").returncode != 0:
        pytest.skip("this machine allows no user namespaces")
    daemon = site.daemon()
    assert "network" not in missing_layers(daemon) and "--uids" in missing_layers(daemon)["uid"]
    pid = str(daemon.popen.pid)
    assert os.readlink(f"/proc/{pid}/ns/user") != os.readlink("/proc/self/ns/user")
    inside = ["nsenter", "--preserve-credentials", "--user", "--target", pid, "sh", "-c"]
    subprocess.run([*inside, "echo 0 >/proc/sys/user/max_net_namespaces"], check=True)
    assert site.scenario(site.address, "init").finish()[0] in ([NO_DEVICE], [LOST])
    daemon.wait_for('the sandbox\'s layer "network" has failed')


def test_a_worker_inherits_no_stray_descriptor(site):
    site.launcher = ["bash", "-c", 'exec "$@" 40</dev/null', "bash"]
    daemon = site.daemon()
    assert os.path.exists(f"/proc/{daemon.popen.pid}/fd/40")
    assert site.successes(daemon, ["descriptor 2", "descriptor 40"]) == ["descriptor 2"]


@needs_root
def test_each_tenant_has_a_uid_of_its_own_until_the_range_is_used_up(site):
    addresses = {name: f"unix:{site.public}/{name}.sock" for name in ("second", "third")}
    site.tenant("add", "second", "--listen", addresses["second"])
    daemon = site.daemon("--uids", "60800-60802")
    for address in (site.address, addresses["second"]):
        assert site.scenario(address, "prepare pause").next_results(1) == [OK]
    found = [status_of(pid) for pid in workers(daemon)]
    assert {*found[0]["Uid"], *found[1]["Uid"]} == {"60801", "60802"}
    assert all(each["Gid"] == each["Uid"] and not each["Groups"] for each in found)
    site.tenant("add", "third", "--listen", addresses["third"])
    results, (line,) = site.scenario(addresses["third"], "init").finish()
    assert results == [NO_DEVICE] and "--uids" in line


@needs_root
def test_a_worker_joins_the_group_that_guards_the_gpu(site):
    """The node is /dev/null's twin, in a /dev that only this vgpud sees."""
    script = """mount -t tmpfs -o mode=755 dev /dev && mknod -m 666 /dev/null c 1 3 &&
        mknod -m 660 /dev/nvidiactl c 1 3 && chgrp 4444 /dev/nvidiactl &&
        mknod -m 666 /dev/other c 1 3 && exec "$@" """
    site.launcher = ["unshare", "--mount", "--propagation", "private", "sh", "-c", script, "sh"]
    if run(*site.launcher, "true").returncode != 0:
        pytest.skip("this machine allows no mount namespaces")
    attempts = ["write /dev/nvidiactl", "write /dev/other"]
    assert site.successes(site.daemon(), attempts) == attempts[:1]


@pytest.mark.parametrize("cause", ["removal", pytest.param("new uids", marks=needs_root)])
def test_links_planted_in_a_workers_folder_are_never_followed(site, cause):
    address = f"unix:{site.public}/vm.sock"
    site.tenant("add", "vm", "--listen", address)
    daemon = site.daemon()
    assert site.successes(daemon, ["keep VGPU_WORKER_FOLDER"], address)
    folder, victim = site.state / "tenants/vm/worker", site.file("victim", 0o644)
    (folder / "compute-cache").symlink_to(site.public)
    (folder / "modules").symlink_to(victim)
    # Deeper than any path can name.
    deep = os.open(folder, os.O_RDONLY)
    for _ in range(100):
        os.mkdir("d" * 50, dir_fd=deep)
        os.dup2(inner := os.open("d" * 50, os.O_RDONLY, dir_fd=deep), deep)
        os.close(inner)
    os.symlink(site.public, "link", dir_fd=deep)
    os.close(deep)
    if cause == "removal":
        site.tenant("remove", "vm")
        assert not folder.parent.exists()
    else:
        daemon.popen.terminate()
        daemon.popen.wait()
        daemon = site.daemon("--uids", "60800-60900")
        assert site.successes(daemon, ["keep CUDA_CACHE_PATH"], address)
        assert [path.name for path in folder.iterdir()] == ["compute-cache"]
    assert victim.stat().st_uid == os.geteuid() and not (site.public / "kept").exists()


def test_a_relay_is_confined(rig, tls, scenario):
    daemon = rig.daemon()
    program = scenario(rig.agent(rig.add("vm", tls))[1], "prepare pause")
    assert program.next_results(1) == [OK]
    (worker,) = workers(daemon)
    (relay,) = map(status_of, set(daemon.children()) - {worker})
    ours = int(*status_of("self")["Seccomp_filters"])
    assert int(*relay["Seccomp_filters"]) == ours + 1 and int(*relay["CapPrm"], 16) == 0
    if "uid" not in missing_layers(daemon):
        assert relay["Uid"] not in (status_of(worker)["Uid"], status_of("self")["Uid"])


def test_with_no_state_folder_compiled_kernels_last_in_the_users_cache(site):
    site.environment["XDG_CACHE_HOME"] = str(site.home)
    site.state = None
    assert site.successes(site.daemon(), ["keep CUDA_CACHE_PATH"])
    assert (site.home / "vgpu/private/worker/compute-cache/kept").exists()
