"""Finds every function that one of NVIDIA's libraries exports."""

import re
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from prototypes import Prototype

PER_THREAD = re.compile(r"_pt(sz|ds)$")


def exported_by(library: Path) -> set[str]:
    listing = subprocess.check_output(["nm", "-D", "--defined-only", library], text=True)
    return set(re.findall(r"^\w+ T (\w+)", listing, re.MULTILINE))


def names_in_headers(include: Path, start: str) -> set[str]:
    text = "".join(path.read_text(errors="replace") for path in include.glob("*.h"))
    return {match[0] for match in re.finditer(rf"{start}\w*", text)}


def driver_interop(include: Path) -> set[str]:
    """The driver is not in the toolkit, and these headers need OpenGL's and others' to compile."""
    names = {"cuProfilerInitialize", "cuProfilerStart", "cuProfilerStop"}
    for header in ("cudaGL.h", "cudaEGL.h", "cudaVDPAU.h"):
        text = (include / header).read_text()
        names |= set(re.findall(r"CUDAAPI (cu\w+)\(", text))
        names |= set(re.findall(r"#define\s+\w+\s+(?:__CUDA_API_PT\w\w\()?(cu\w+_v\d)", text))
        for suffix, name in re.findall(r"#define\s+\w+\s+__CUDA_API_(PT\w\w)\((\w+)\)", text):
            names.add(f"{name}_{suffix.lower()}")
    return names


def undeclared(names: set[str], known: dict[str, Prototype], status: str) -> Iterator[Prototype]:
    """A per-thread variant is like its plain form. Of the others, a stub needs only the name."""
    for name in sorted(names - known.keys()):
        plain = known.get(PER_THREAD.sub("", name))
        yield replace(plain, name=name) if plain else Prototype(status, name, ())


@dataclass(frozen=True)
class EntryPoint:
    name: str
    since: int
    symbol: str


def entry_points(include: Path, symbols: set[str]) -> Iterator[EntryPoint]:
    """What cuGetProcAddress gives: a name's successive signatures are its symbols _v2, _v3..."""
    text = "".join(path.read_text() for path in sorted(include.glob("cuda*Typedefs.h")))
    versions: dict[str, set[int]] = {}
    for name, version in re.findall(r"\*\s*PFN_(cu\w+?)_v(\d{4,})\)", text):
        versions.setdefault(name, set()).add(int(version))
    variants: dict[str, list[str]] = {}
    for symbol in sorted(symbols):
        if not PER_THREAD.search(symbol):
            variants.setdefault(re.sub(r"_v\d$", "", symbol), []).append(symbol)
    for name, forms in variants.items():
        known = sorted(versions.get(name, {0}))
        for since, symbol in zip(known, forms, strict=False):
            yield EntryPoint(name, since, symbol)
