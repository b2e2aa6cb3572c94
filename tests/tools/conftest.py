"""Stand-ins for the programs that the tools run."""

import shutil

import pytest


@pytest.fixture
def script():
    def write(path, body):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{body}\n")
        path.chmod(0o755)
        return path

    return write


@pytest.fixture
def bare_path(tmp_path, monkeypatch):
    """bare_path(names) leaves only those programs on PATH, and returns the folder they are in."""

    def restrict(names):
        folder = tmp_path / "path"
        folder.mkdir()
        for name in names.split():
            (folder / name).symlink_to(shutil.which(name))
        monkeypatch.setenv("PATH", str(folder))
        return folder

    return restrict
