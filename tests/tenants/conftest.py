"""Fixtures for the tests of tenants' limits, GPUs and quarantine."""

import tempfile

import pytest

from tests.links.conftest import rig, tls  # noqa: F401
from tests.system.conftest import scenario  # noqa: F401


@pytest.fixture(params=["unix", "tls", "pci"])
def server(request, rig, tls):  # noqa: F811
    """Where programs of the tenant "vm" connect, by each kind of link. vgpud is running."""
    rig.daemon()
    with tempfile.TemporaryDirectory(prefix="vgpu-", dir="/dev/shm") as shared:
        addresses = {"unix": f"unix:{rig.folder}/vm.sock", "tls": tls, "pci": f"pci:{shared}/vm"}
        way = rig.add("vm", addresses[request.param])
        yield way["server"] if request.param == "unix" else rig.agent(way)[1]
