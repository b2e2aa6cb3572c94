"""distilgpt2 gives the CPU's logits from a VM, and from across a network."""

import subprocess

import pytest

from tests.links.namespaces import HOST, two_machines
from tests.torch.support import on_software, reports_of
from tests.vm.support import RUN
from tools import pytorch, vgpu
from tools.vm import python
from tools.vm.link import agent, prepare_host
from tools.vm.machine import boot

PROGRAM = pytorch.PROGRAMS / "logits.py"
# The logits are between -140 and -20.
LARGEST_DIFFERENCE = 1e-3


@pytest.fixture(autouse=True)
def capability(monkeypatch):
    for name, value in pytorch.CAPABILITY.items():
        monkeypatch.setenv(name, value)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    path = tmp_path_factory.mktemp("cpu") / "logits.pt"
    command = [pytorch.conda_python(), PROGRAM, pytorch.language_model(), "cpu", path]
    subprocess.run(command, check=True)
    return path


def assert_right(reports):
    print(reports)
    assert reports["logits"]["device"] == "cuda"
    assert reports["logits"]["difference"] <= LARGEST_DIFFERENCE


def test_over_tls(rig, expected):
    arguments = pytorch.language_model(), "cuda", expected
    way = rig.add("vm", "tls://0.0.0.0:7443") | {"server": f"tls://{HOST}:7443"}
    with two_machines(rig.daemon):
        assert_right(on_software(PROGRAM.name, *arguments, launcher=vgpu.run_with(**way)))


def test_in_a_vm_over_pci(expected, tmp_path):
    files = {"/logits.py": PROGRAM, "/model": pytorch.language_model(), "/logits.pt": expected}
    images = python.images_with(pytorch.conda_python().parents[1], tmp_path / "images", files)
    with (
        prepare_host() as host,
        host.daemon(tmp_path / "vgpud.log"),
        boot(images, tmp_path, host.qemu_arguments(), python.KERNEL_OPTIONS) as guest,
        agent(guest) as running,
    ):
        running.wait_for("using pci:")
        with guest.start(f"{RUN} {python.PYTHON} /logits.py /model cuda /logits.pt") as program:
            assert_right(reports_of(program.wait(1800), program.output(), program.output()))
