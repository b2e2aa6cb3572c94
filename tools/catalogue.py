"""The libraries that src/api describes, for the tools and tests that list them."""

import re
from dataclasses import dataclass

import tomli

from tools.project import ROOT


@dataclass(frozen=True)
class Library:
    title: str
    prefix: str  # of its functions' names
    sonames: list[str]  # the newest first
    variables: list[str]
    packages: dict[str, str]  # by "apt" and "pip"


def described() -> list[Library]:
    paths = sorted(ROOT.glob("src/api/*/library.toml"))
    return [
        Library(
            each["title"],
            re.split(r"\W", each["functions"])[0],
            each["sonames"],
            each.get("variables", []),
            each["packages"],
        )
        for each in (tomli.loads(path.read_text()) for path in paths)
    ]


def sonames() -> list[str]:
    return [soname for library in described() for soname in library.sonames]


def stems() -> set[str]:
    """As "libNAME", for a library of any version."""
    return {soname.partition(".")[0] for soname in sonames()}


def packages(installer: str) -> list[str]:
    """NVIDIA's, which give a host all of the libraries."""
    return sorted({name for each in described() for name in each.packages[installer].split()})
