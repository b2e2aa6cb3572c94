"""Installs programs from conda-forge, with whichever client there is."""

import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from tools.project import HarnessError, cache_entry, progress

CLIENTS = ("micromamba", "mamba", "conda")


def run(action: str, prefix: Path, arguments: Sequence[str], cuda: str = "13.0") -> None:
    client = next(filter(None, map(shutil.which, CLIENTS)), None)
    if client is None:
        raise HarnessError(f"none of {', '.join(CLIENTS)} is installed")
    command = [client, action, "--yes", "--prefix", str(prefix), "--override-channels"]
    command += ["--channel", "conda-forge", *arguments]
    # Without the override, CUDA builds are offered only to machines with NVIDIA's driver.
    environment = {**os.environ, "CONDA_OVERRIDE_CUDA": cuda}
    if status := subprocess.call(command, env=environment, stdout=sys.stderr):
        raise HarnessError(f"{client} ended with status {status}")


def cached(
    name: str, packages: Sequence[str], alone: Sequence[str] = (), cuda: str = "13.0"
) -> Path:
    """A folder with the packages in it, and those in alone without their dependencies."""
    with cache_entry(name) as prefix:
        done = prefix / "install.done"
        if not done.exists():
            progress(f"installing {name} from conda-forge into {prefix}")
            shutil.rmtree(prefix, ignore_errors=True)
            run("create", prefix, packages, cuda)
            if alone:
                run("install", prefix, ["--no-deps", *alone], cuda)
            done.touch()
    return prefix
