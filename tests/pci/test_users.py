"""Which of a guest's users map the region, and which of the host's may own its file."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.links.rig import wait_until
from tests.sandbox.site import needs_root
from tools import vgpu
from tools.project import build_dir

pytestmark = needs_root

NOBODY = 65534


def as_user(user):
    """It may read the build and Python, wherever they lie."""
    capabilities = ["--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"]
    return ["setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", *capabilities]


def holds(program, file):
    process = Path(f"/proc/{program.popen.pid}")
    descriptors = [os.readlink(link) for link in (process / "fd").iterdir()]
    return str(file) in descriptors or str(file) in (process / "maps").read_text()


@pytest.mark.parametrize("direct_user", ["no-such-user", "nobody", str(NOBODY)])
def test_only_root_and_the_named_user_get_the_region(link, direct_user):
    link.start_host()
    link.start_agent(f"--direct-user={direct_user}")
    programs = [link.copier(8, as_user(user)).ready() for user in (0, NOBODY, 4321)]
    is_named = direct_user in ("nobody", str(NOBODY))
    assert [holds(program, link.file) for program in programs] == [True, is_named, False]
    assert [program.finish() for program in programs] == [("intact", "")] * 3
    assert link.agent.output().count("copying a program's calls") == 1
    wait_until(lambda: not link.host.children())


def test_a_pumped_programs_pinned_memory_is_its_own(running):
    program = running.pinner(as_user(NOBODY))
    assert program.ask("pin", 20 << 10, 2) == "0"
    assert program.ask("check") == "True"


@pytest.mark.parametrize("topic", ["copy", "graph", "stream"])
def test_the_api_tests_pass_when_pumped(running, topic):
    command = [*as_user(NOBODY), build_dir() / f"tests/api/api_{topic}"]
    result = subprocess.run(command, env=running.environment, capture_output=True, timeout=120)
    assert result.returncode == 0 and b"PASSED" in result.stdout + result.stderr, result


def test_a_pumped_program_is_cut_off_with_its_worker_and_leaves_nothing_in_the_agent(running):
    agent = Path(f"/proc/{running.agent.popen.pid}")
    program = running.copier(launcher=as_user(NOBODY)).ready()
    os.kill(*running.host.children(), signal.SIGKILL)
    assert program.finish()[0] == "CUDA_ERROR_DEVICE_UNAVAILABLE"
    wait_until(lambda: "region" not in (agent / "maps").read_text())
    assert "vgpu-channel" not in (agent / "maps").read_text()


def serve(link):
    options = ["--no-state", "--backend", "null", "--listen", f"pci:{link.file}"]
    return subprocess.run([vgpu.program("vgpud"), *options], capture_output=True, timeout=30)


@pytest.mark.parametrize("made", ["region", "folder"])
def test_what_a_stranger_made_first_is_refused(link, made):
    link.folder.chmod(0o1777)
    (link.folder / "folder").mkdir()
    if made == "folder":
        link.file = link.folder / "folder/region"
    link.file.touch(0o600)
    os.chown(link.folder / made, 4321, 4321)
    result = serve(link)
    assert result.returncode and f"user 4321 owns {link.folder / made}".encode() in result.stderr


def test_a_file_that_vgpud_made_can_be_given_to_any_user(link):
    link.folder.chmod(0o1777)
    link.start_host()
    os.chown(link.file, 4321, 4321)
    link.host.popen.terminate()
    link.host.popen.wait()
    link.start_host()
    link.start_agent()
    link.assert_works()
    link.file = link.file.rename(link.folder / "another-tenants")
    link.host.popen.terminate()
    link.host.popen.wait()
    assert b"user 4321 owns" in serve(link).stderr


def test_a_file_that_was_vgpuds_own_is_replaced_for_a_tenant(link):
    link.start_host(mebibytes=8)
    link.host.popen.terminate()
    link.host.popen.wait()
    state = link.folder / "state"
    vgpu.tenant(state, "add", "vm", "--listen", f"pci:{link.file}")
    with link.file.open("rb") as old_vm:
        options = ["--state", state, "--backend", "software", "--listen", f"unix:{link.folder}/s"]
        link.start("vgpud", *options).wait_for("(?s)was another tenant's.*listening on pci:")
        assert not os.path.samestat(os.fstat(old_vm.fileno()), link.file.stat())
    link.start_agent()
    link.assert_works()
