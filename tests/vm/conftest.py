"""Guests for the tests. Most share one, in which each test starts its own vgpud and agent."""

import contextlib
from dataclasses import dataclass, replace

import pytest

from tests.vm.support import API_TESTS, BIG_MODEL, PROBE
from tools.ollama import seeded
from tools.ollama.llama import write_llama
from tools.process import Process
from tools.vm.images import MODULE, build_images
from tools.vm.link import Host, agent, prepare_host
from tools.vm.machine import ROOT_USER, Command, Guest, boot, console_ending
from tools.vm.ollama import STORE

MAPPINGS = {"sysfs": "through sysfs", "module": "by the vgpu_guest module"}


@dataclass(frozen=True)
class Link:
    host: Host
    guest: Guest
    daemon: Process
    agent: Command


@pytest.fixture(scope="session")
def images(ollama, store, cpu, tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    shape = replace(seeded.shape_for(128), feed_forward=12288)
    write_llama(folder / "big.gguf", shape, seeded.weights(shape, seed=1), seeded.add_tokenizer)
    cpu.client.create(BIG_MODEL, folder / "big.gguf")
    extras = {f"/usr/local/bin/{program.name}": program for program in (PROBE, *API_TESTS)}
    return build_images(folder / "guest", extras | {STORE: store}, ollama, module=True)


@pytest.fixture(scope="session")
def shared(images, tmp_path_factory):
    with (
        prepare_host() as host,
        boot(images, tmp_path_factory.mktemp("guest"), host.qemu_arguments()) as guest,
    ):
        yield host, guest


@pytest.fixture
def during_test():
    """during_test(manager) enters a with block that ends with the test.

    A failed test's report then has the output of the guests and programs that were started so.
    """
    with contextlib.ExitStack() as stack:

        def enter(manager):
            entered = stack.enter_context(manager)
            if isinstance(entered, Guest):
                stack.callback(lambda: print(console_ending(entered.qemu)))
            elif isinstance(entered, Process | Command):
                stack.callback(lambda: print(entered.output()))
            return entered

        yield enter


@pytest.fixture
def mapping():
    """How the agent maps the device. A test that cares is parametrised by it."""
    return "sysfs"


@pytest.fixture
def link(shared, mapping, during_test, tmp_path):
    host, guest = shared[0], during_test(contextlib.nullcontext(shared[1]))
    guest.run("[ ! -e /sys/module/vgpu_guest ] || rmmod vgpu_guest", ROOT_USER)
    daemon = during_test(host.daemon(tmp_path / "vgpud.log"))
    if mapping == "module":
        guest.run(f"insmod {MODULE}", ROOT_USER)
    running = during_test(agent(guest))
    running.wait_for(f"using pci:0000:00:05.0, mapped .*{MAPPINGS[mapping]}")
    return Link(host, guest, daemon, running)
