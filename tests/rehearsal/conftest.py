"""Every test here runs NVIDIA's driver."""

import pytest

from tools import rehearsal


@pytest.fixture(scope="session", autouse=True)
def driver(with_conda):
    """The folder of NVIDIA's libraries."""
    with with_conda():
        return rehearsal.install() / "cuda-compat"
