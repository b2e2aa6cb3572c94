"""Writes the header that names the described libraries, for all that lists or recognises them.

Usage: catalogue.py HEADER DESCRIPTION...   with each src/api/*/library.toml
"""

import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli


def table(name: str, rows: list[str]) -> Iterator[str]:
    yield f"#define {name} \\"
    yield from (f"    {row}, \\" for row in rows)
    yield ""


def on_host(name: str, description: dict[str, Any]) -> str:
    sonames = description.get("host_sonames") or description["sonames"]
    texts = name, description["title"], *map(description["packages"].get, ("apt", "pip"))
    listed = ", ".join(map(json.dumps, sonames))
    return f"{{{', '.join(map(json.dumps, texts))}, (const char *const[]){{{listed}, 0}}}}"


def header(paths: list[Path]) -> Iterator[str]:
    libraries: list[str] = []
    parts: list[str] = []
    variables: list[str] = []
    hosts: list[str] = []
    loaded: list[str] = []
    names: list[str] = []
    for path in sorted(paths):
        description = tomli.loads(path.read_text())
        prefix = re.split(r"\W", description["functions"])[0]
        if not prefix:
            sys.exit(f'{path}: "functions" must start with the letters that the names start with')
        for soname in description["sonames"]:
            file = f"libvgpu-{path.parent.name}{soname.rpartition('.')[2]}.so"
            libraries.append(f'{{"{soname}", "{file}", "{prefix}"}}')
            for part in description.get("parts", []):
                name = soname.replace(".", f"_{part}.", 1)
                parts.append(f'{{"{name}", "{file}", "{prefix}"}}')
        variables += map(json.dumps, description.get("variables", []))
        hosts.append(on_host(path.parent.name, description))
        loaded += map(json.dumps, description.get("loads", []))
        names.append(f'EACH({path.parent.name}, "{prefix}")')
    yield "#pragma once\n"
    yield from table("DESCRIBED_LIBRARIES", libraries)
    yield from table("DESCRIBED_PARTS", parts)
    yield from table("DESCRIBED_VARIABLES", variables)
    yield from table("DESCRIBED_ON_HOST", hosts)
    yield from table("DESCRIBED_LOADS", sorted(set(loaded)))
    yield f"#define FOR_DESCRIBED(EACH) {' '.join(names)}"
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
