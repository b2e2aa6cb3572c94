"""Runs the tools that prepare a guest's files, and keeps what is slow to make."""

import os
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

from tools.project import HarnessError, cache_entry


def tool(*command: str | Path, folder: Path | None = None) -> str:
    # The kernel's makefiles must not inherit the flags of the make that started us.
    environment = {name: value for name, value in os.environ.items() if name != "MAKEFLAGS"}
    environment |= {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin", "LC_ALL": "C"}
    try:
        result = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, text=True, errors="replace"
        )
    except FileNotFoundError as error:
        raise HarnessError(f'{command[0]} is missing. Run "scripts/setup.sh vm".') from error
    if result.returncode:
        words = " ".join(map(str, command))
        raise HarnessError(f"{words} failed:\n{result.stdout}{result.stderr}".rstrip())
    return result.stdout


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """A folder in the cache, which appears only once fill has finished with it."""
    with cache_entry(f"vm/{name}") as folder:
        if not folder.exists():
            partial = folder.with_name(f"{folder.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder
