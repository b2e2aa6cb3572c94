"""One server for all the tests that do not harm it."""

import pytest

from tools import vgpu


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with vgpu.daemon("software", tmp_path_factory.mktemp("server") / "vgpud.log") as daemon:
        yield daemon.address


@pytest.fixture
def under_run(server):
    return vgpu.run_with(server=server)
