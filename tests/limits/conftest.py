"""Fixtures for the tests of stated limits, and of running short of disk or descriptors."""

import pytest

from tests.links.conftest import rig, tls  # noqa: F401
from tests.system.conftest import scenario  # noqa: F401


@pytest.fixture(params=["stream", "pci"])
def host_address(request, rig):  # noqa: F811
    """Where an agent of each kind finds its host. The PCI agent maps the host's file itself."""
    if request.param == "stream":
        return f"unix:{rig.folder}/host.sock"
    with (rig.folder / "region").open("wb") as region:
        region.truncate(32 << 20)
    return f"pci:{region.name}"
