"""Writes the struct of sobol_tables.h. Only NVIDIA's cuRAND has its scrambled numbers."""

import ctypes
import sys
from pathlib import Path

from statuses import open_without_driver

DIMENSIONS, BITS, WORD = 20000, 64, 8
PLAIN, SCRAMBLED = 103, 104  # of curandDirectionVectorSet_t


def table(library: ctypes.CDLL, function: str, size: int, *arguments: int) -> bytes:
    address = ctypes.c_void_p()
    if status := library[function](ctypes.byref(address), *arguments):
        sys.exit(f"{function} failed with status {status}. Run make setup to repair the toolkit.")
    return ctypes.string_at(address, size)


def main() -> None:
    path, compiler, output = sys.argv[1:]
    library = open_without_driver(Path(path), compiler)
    parts = [
        table(library, "curandGetDirectionVectors64", DIMENSIONS * BITS * WORD, PLAIN),
        table(library, "curandGetDirectionVectors64", DIMENSIONS * BITS * WORD, SCRAMBLED),
        table(library, "curandGetScrambleConstants64", DIMENSIONS * WORD),
    ]
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    Path(output).write_bytes(b"".join(parts))


if __name__ == "__main__":
    main()
