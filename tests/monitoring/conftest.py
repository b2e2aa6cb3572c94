"""Fixtures for the tests of the metrics, the dashboard and vgpu top."""

import pytest

from tests.links.conftest import rig  # noqa: F401
from tests.monitoring.host import Host
from tests.system.conftest import scenario  # noqa: F401
from tools.promtool import find_promtool


@pytest.fixture
def host(rig):  # noqa: F811
    return Host(rig)


@pytest.fixture(scope="session")
def promtool(pytestconfig):
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        return find_promtool()
