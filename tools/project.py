"""Where the project's folders are, and how its tools report progress and failure."""

import contextlib
import fcntl
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parent.parent
# In a build. They are read out of NVIDIA's cuRAND, so nothing that is handed on has them.
NVIDIAS_TABLES = "lib/vgpu/host/sobol.tables"


class HarnessError(Exception):
    """A failure whose message is meant for the user, and names the cause and the remedy."""


def build_dir() -> Path:
    return ROOT / os.environ.get("VGPU_BUILD", "build")


def cache_dir() -> Path:
    """The folder for downloads, which all checkouts share."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("VGPU_CACHE") or user_cache / "vgpu").absolute()


@contextlib.contextmanager
def cache_entry(name: str) -> Iterator[Path]:
    """A place in the cache, which no other process reaches through here until the block ends."""
    path = cache_dir() / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield path


def progress(message: str) -> None:
    print(f"==> {message}", file=sys.stderr, flush=True)


def run_main(name: str, main: Callable[[], int]) -> NoReturn:
    """Exits with main's status, and shows an expected failure without a traceback."""
    try:
        sys.exit(main())
    except HarnessError as error:
        sys.exit(f"{name}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
