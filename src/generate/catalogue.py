"""Writes the header that names the described libraries, for all that lists or recognises them.

Usage: catalogue.py HEADER DESCRIPTION...   with each src/api/*/library.toml
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path

import tomli


def table(name: str, rows: list[str]) -> Iterator[str]:
    yield f"#define {name} \\"
    yield from (f"    {row}, \\" for row in rows)
    yield ""


def header(paths: list[Path]) -> Iterator[str]:
    libraries: list[str] = []
    variables: list[str] = []
    for path in sorted(paths):
        description = tomli.loads(path.read_text())
        prefix = re.split(r"\W", description["functions"])[0]
        if not prefix:
            sys.exit(f'{path}: "functions" must start with the letters that the names start with')
        for soname in description["sonames"]:
            file = f"libvgpu-{path.parent.name}{soname.rpartition('.')[2]}.so"
            libraries.append(f'{{"{soname}", "{file}", "{prefix}"}}')
        variables += map(json.dumps, description.get("variables", []))
    yield "#pragma once\n"
    yield from table("DESCRIBED_LIBRARIES", libraries)
    yield from table("DESCRIBED_VARIABLES", variables)
    yield ""


def main() -> None:
    output, *descriptions = map(Path, sys.argv[1:])
    text = "\n".join(header(descriptions))
    # This runs whenever the build is configured, and must not make it start over.
    if not output.exists() or output.read_text() != text:
        output.parent.mkdir(exist_ok=True)
        output.write_text(text)


if __name__ == "__main__":
    main()
