"""Unmodified Ollama on one network namespace, and its GPU on another."""

import contextlib
import ctypes
import os

import pytest

from tests.links.rig import refusal, run
from tools import vgpu
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.ollama.round_trips import PER_TOKEN, usual_round_trips
from tools.ollama.server import CPU_ONLY, ENGINES, serve

CLONE_NEWNET = 0x40000000
HOST, GUEST, NOBODY = "192.0.2.1", "192.0.2.2", "192.0.2.3"
TOKENS = 12

libc = ctypes.CDLL(None, use_errno=True)


@contextlib.contextmanager
def new_namespace():
    """Moves this thread, and so what it starts, into a new namespace. Yields the previous one."""
    with open("/proc/thread-self/ns/net", "rb") as previous:
        if libc.unshare(CLONE_NEWNET) != 0:
            pytest.skip(f"a network namespace needs root: {os.strerror(ctypes.get_errno())}")
        try:
            yield previous
        finally:
            assert libc.setns(previous.fileno(), CLONE_NEWNET) == 0


def configure(*commands):
    result = run("ip", "-batch", "-", input="\n".join(commands) + "\n")
    assert result.returncode == 0, result.stderr


@pytest.fixture
def guest(rig):
    """Leaves the test in the guest's namespace, and gives its options for "vgpu run"."""
    way = rig.add("vm", "tls://0.0.0.0:7443") | {"server": f"tls://{HOST}:7443"}
    with new_namespace():
        configure("link set lo up")
        with new_namespace() as outer:
            peer = f"guest netns /proc/{os.getpid()}/fd/{outer.fileno()}"
            configure(f"link add host type veth peer name {peer}")
            configure(f"address add {HOST}/24 dev host", "link set host up")
            rig.daemon()
        configure(f"address add {GUEST}/24 dev guest", "link set guest up")
        yield way


@pytest.mark.parametrize("engine", ENGINES)
def test_ollama_gives_the_cpus_numbers_over_tls(ollama, guest, engine, tmp_path):
    model, store = seeded.model_name("Q4_K_M", 64), tmp_path / "models"
    seeded.write_model(tmp_path / "model.gguf", 64)
    launcher = vgpu.run_with(**guest, trace=tmp_path / "trace")
    with (
        serve(ollama, CPU_ONLY, tmp_path / "cpu", store, engine) as cpu,
        serve(ollama, launcher, tmp_path / "device", store, engine) as device,
    ):
        cpu.client.create(model, tmp_path / "model.gguf", "Q4_K_M")
        result = compare(device.client, cpu.client, model, seeded.prompt(40), TOKENS)
    print(result)
    assert require_offload(device.log()) == seeded.shape_for(64).layers + 1
    assert result.agrees, str(result)
    assert len(result.differences) == TOKENS
    assert vgpu.messages(device.log().text) == []
    assert usual_round_trips((tmp_path / "trace").read_text(), TOKENS) == PER_TOKEN[engine]


def test_a_host_that_is_down_is_named_before_the_program_gives_up(guest):
    line = refusal(guest | {"server": f"tls://{NOBODY}:7443"})
    assert f"cannot reach tls://{NOBODY}:7443" in line and "Check that the host is up" in line
