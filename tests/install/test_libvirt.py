"""What vgpu config prints for libvirt is valid by libvirt's own schemas."""

import pytest

from tests.install.support import run, succeed
from tools import vgpu
from tools.unpacked import unpacked

DOMAIN = """<domain type='kvm'><name>vm</name><memory>1048576</memory><os><type>hvm</type></os>
<devices>{devices}</devices>{domain}</domain>"""


def is_valid(xml):
    """This is the check that virt-xml-validate makes."""
    schema = unpacked("libvirt0", "libvirt-common") / "usr/share/libvirt/schemas/domain.rng"
    return run("xmllint", "--noout", "--relaxng", schema, "-", input=xml).returncode == 0


# No daemon runs on the state folder, so nothing listens on these.
@pytest.mark.parametrize(
    "address", ["pci:/dev/shm/vgpu-no-such-vm", "pci:/no/such/<a> & 'b',\"c\"", "vsock:77:7443"]
)
def test_the_xml_is_valid_where_its_comment_says_to_put_it(on_debian, address, tmp_path):
    program, state = vgpu.program("vgpu"), ["--state", tmp_path]
    succeed(program, "tenant", "add", "vm", "--listen", address, *state)
    xml = succeed(program, "config", "libvirt", "vm", *state).stdout
    right, wrong = ("devices", "domain") if "inside <devices>" in xml else ("domain", "devices")
    assert is_valid(DOMAIN.format(**{right: xml, wrong: ""}))
    assert not is_valid(DOMAIN.format(**{wrong: xml, right: ""}))
