"""Fixtures for the tests of the sandbox and of ready workers."""

import contextlib
import tempfile
from pathlib import Path

import pytest

from tests.links.conftest import rig, tls  # noqa: F401
from tests.sandbox.site import Site
from tests.system.conftest import scenario  # noqa: F401


@pytest.fixture
def site(scenario):  # noqa: F811
    with tempfile.TemporaryDirectory(prefix="vgpu-") as folder, contextlib.ExitStack() as stack:
        yield Site(Path(folder), stack, scenario)
