"""Installed trees and packages. Nothing here touches this machine's own system folders."""

import shutil

import pytest

from tools import package

pytest.register_assert_rewrite("tests.install.support")


@pytest.fixture(scope="session")
def on_debian():
    if not shutil.which("dpkg"):
        pytest.skip("it needs Debian's or Ubuntu's packages")


@pytest.fixture(scope="session")
def packages(on_debian, tmp_path_factory):
    files = package.pack(tmp_path_factory.mktemp("packages"))
    return dict(zip(("guest", "host", "tarball"), files, strict=True))
