"""vgpu config prints what a VM's manager reads, with users' text still text."""

import shlex
import subprocess
from xml.etree import ElementTree

import pytest

from tools import vgpu

AWKWARD = 'it\'s <a> & "b",c $(d)'


@pytest.fixture
def config(tmp_path):
    """No daemon runs on this folder, so nothing listens on the tenant's address."""

    def command(*words):
        return [vgpu.program("vgpu"), *words, "--state", tmp_path / "state"]

    def print_config(form, address):
        subprocess.run(command("tenant", "add", "vm", "--listen", address), check=True)
        return subprocess.run(command("config", form, "vm"), capture_output=True, text=True)

    return print_config


def test_qemu_gets_the_ivshmem_device(config):
    assert config("qemu", "pci:/dev/shm/vgpu-no-such-vm").stdout == (
        "-object memory-backend-file,id=vgpu,mem-path=/dev/shm/vgpu-no-such-vm,size=256M,share=on "
        "-device ivshmem-plain,memdev=vgpu,addr=05.0\n"
    )


def test_an_existing_file_keeps_its_size_and_its_name_survives_the_shell(config, tmp_path):
    with (tmp_path / AWKWARD).open("wb") as file:
        file.truncate(64 << 20)
    words = shlex.split(config("qemu", f"pci:{tmp_path / AWKWARD}").stdout)
    assert f"mem-path={tmp_path / AWKWARD.replace(',', ',,')},size=64M," in words[1]


def test_libvirt_gets_a_shmem_device(config):
    device = ElementTree.fromstring(config("libvirt", "pci:/dev/shm/vgpu-no-such-vm").stdout)
    assert (device.tag, device.get("name")) == ("shmem", "vgpu-no-such-vm")
    assert device.find("model").get("type") == "ivshmem-plain"
    assert device.find("size").text == "256"


def test_libvirt_gets_qemus_arguments_for_a_file_elsewhere(config, tmp_path):
    arguments = ElementTree.fromstring(config("libvirt", f"pci:{tmp_path / AWKWARD}").stdout)
    assert AWKWARD.replace(",", ",,") in arguments[1].get("value")


def test_a_tenant_without_a_device_is_told_how_to_get_one(config, tmp_path):
    result = config("qemu", "unix:/it's here")
    assert (result.returncode, result.stdout) == (1, "")
    assert shlex.split(result.stderr.partition("run: ")[2]) == [
        *["vgpu", "tenant", "set", "vm", "--listen", "pci:/dev/shm/vgpu-vm"],
        *["--listen", "unix:/it's here", "--state", str(tmp_path / "state")],
    ]


def test_a_size_that_ivshmem_cannot_have_is_refused(config, tmp_path):
    with (tmp_path / "memory").open("wb") as file:
        file.truncate(24 << 20)
    result = config("qemu", f"pci:{tmp_path}/memory")
    assert (result.returncode, result.stdout) == (1, "")
    assert "a power of two" in result.stderr


def test_pci_identity_needs_the_pci_link():
    command = [vgpu.program("vgpu"), "run", "--backend", "null", "--pci-identity", "echo", "ran"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (125, "")
    assert "needs vgpu's PCI device" in result.stderr
