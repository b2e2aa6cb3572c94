"""The name and the text of each status. Programs match on texts, so they are NVIDIA's own."""

import ctypes
import re
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

UNKNOWN = -1  # no API has this status


def words(name: str) -> str:
    """CUDA_ERROR_OUT_OF_MEMORY gives "out of memory"."""
    return re.sub(r"^[A-Z]+_(ERROR_)?", "", name).replace("_", " ").lower()


def open_without_driver(library: Path, compiler: str) -> ctypes.CDLL:
    """NVIDIA's libraries start any driver that they find, so an empty one is loaded first."""
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "libcuda.so.1")
        command = [compiler, "-shared", f"-Wl,-soname,{empty.name}", "-x", "c", "/dev/null"]
        subprocess.run([*command, "-o", str(empty)], check=True)
        ctypes.CDLL(str(empty))
    return ctypes.CDLL(str(library))


def ask(library: ctypes.CDLL, function: str, statuses: dict[int, str]) -> dict[int, str]:
    answer: Callable[[int], bytes] = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_int)(
        (function, library)
    )
    return {status: answer(status).decode() for status in [*statuses, UNKNOWN]}


def describe(
    declared: dict[int, str],
    source: Path | None,
    describers: tuple[str, str] | None,
    compiler: str,
    is_driver: bool,
) -> tuple[dict[int, str], dict[int, str]]:
    """Names and texts. What either has for UNKNOWN stands for every status that it lacks."""
    if source is None or describers is None:
        # NVML comes only with the driver. Most of its texts are its names, in title case.
        texts = {status: words(name).title() for status, name in declared.items()}
        return declared, texts
    library = open_without_driver(source, compiler)
    texts = ask(library, describers[1], declared)
    if not is_driver:
        return ask(library, describers[0], declared), texts
    # The toolkit has no driver, whose texts are the runtime's for every status that both have.
    unknown = texts.pop(UNKNOWN)
    return declared, {s: words(declared[s]) if t == unknown else t for s, t in texts.items()}
