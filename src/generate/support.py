"""Writes the list of unsupported functions, and the page that lists the supported ones.

Usage: support.py LIST PAGE FOLDER...   with the folder in which exports.py wrote each library
"""

import re
import sys
import textwrap
from collections.abc import Iterator
from pathlib import Path

from surface import PER_THREAD

INTRODUCTION = """\
# Supported functions

Every function that NVIDIA's libraries export can be linked and looked up. Those below work, with
their per-thread-stream and `_64` forms; [another page](limits.md#what-is-not-supported) has their
limits. Any other returns the API's "not supported" error, and names itself once on stderr.
`vgpu doctor PROGRAM` lists those that a program imports.

`make docs` writes this page from the source.
"""


def read(folder: Path) -> tuple[str, list[str], list[str]]:
    soname, *lines = (folder / "functions.txt").read_text().splitlines()
    supported = [line[1:] for line in lines if line.startswith("+")]
    return soname, supported, [line[1:] for line in lines if line.startswith("-")]


def page(folders: list[Path]) -> Iterator[str]:
    libraries = [read(folder) for folder in folders]
    yield INTRODUCTION
    yield "| library | supported | exported |\n|---|---|---|"
    for soname, supported, unsupported in libraries:
        yield f"| `{soname}` | {len(supported)} | {len(supported) + len(unsupported)} |"
    newer: dict[str, tuple[str, set[str]]] = {}
    for soname, supported, _ in libraries:
        names = {PER_THREAD.sub("", name) for name in supported}
        names -= {f"{name}_64" for name in names}
        yield f"\n## {soname}\n"
        family = re.sub(r"\.\d+$", "", soname)
        if family in newer:
            other, its = newer[family]
            differences = ((" It adds:", names - its), (" It lacks:", its - names))
            listed = "".join(f"{how} {', '.join(sorted(n))}." for how, n in differences if n)
            yield textwrap.fill(f"As {other}.{listed}", 100)
        else:
            newer[family] = soname, names
            yield textwrap.fill(", ".join(f"`{name}`" for name in sorted(names)), 100)


def main(listing: Path, document: Path, *folders: Path) -> None:
    libraries = [read(folder) for folder in folders]
    working = {name for _, supported, _ in libraries for name in supported}
    stubs = {name for _, _, unsupported in libraries for name in unsupported} - working
    listing.write_text("".join(f"{name}\n" for name in sorted(stubs)))
    document.write_text("\n".join(page(list(folders))) + "\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
