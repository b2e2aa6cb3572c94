"""Fixtures for the tests of streams and tenants. vsock itself is tested only inside a VM."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.links.rig import Rig
from tests.system.conftest import scenario  # noqa: F401
from tools.process import free_port


@pytest.fixture
def rig():
    # Not in tmp_path, because a socket's path is limited to about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="vgpu-") as folder, contextlib.ExitStack() as stack:
        yield Rig(Path(folder), stack)


@pytest.fixture
def tls():
    return f"tls://127.0.0.1:{free_port()}"


@pytest.fixture(params=["tls", "firecracker"])
def way(request, rig, tls):
    """A tenant's guest. Firecracker passes its bytes, unchanged, to <uds_path>_<port>."""
    return rig.add("vm", tls if request.param == "tls" else f"unix:{rig.folder}/v.sock_52")
