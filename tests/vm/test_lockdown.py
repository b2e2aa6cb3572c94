"""A kernel in lockdown, as under Secure Boot, maps the device only through the module."""

from tests.vm.support import probe, refusal
from tools.vm.images import MODULE
from tools.vm.link import agent, prepare_host
from tools.vm.machine import ROOT_USER, boot


def test_lockdown_is_named_and_the_module_is_a_remedy(images, during_test, tmp_path):
    host = during_test(prepare_host())
    during_test(host.daemon(tmp_path / "vgpud.log"))
    guest = during_test(boot(images, tmp_path, host.qemu_arguments()))
    # A stock kernel trusts no key of ours, so the module goes in before the lock closes.
    guest.run(f"insmod {MODULE}", ROOT_USER)
    guest.run("mount -t securityfs none /sys/kernel/security", ROOT_USER)
    guest.run("echo integrity >/sys/kernel/security/lockdown", ROOT_USER)
    with agent(guest):
        assert probe(guest, "compute") == "correct"

    guest.run("rmmod vgpu_guest", ROOT_USER)
    running = during_test(agent(guest))
    for message in (running.wait_for(".*cannot use pci:.*\n")[0], refusal(guest)):
        assert "kernel lockdown" in message
        assert "vgpu_guest module, signed" in message and "vsock" in message
    assert guest.attempt(f"insmod {MODULE}", ROOT_USER)[0] != 0, "so it does have to be signed"
