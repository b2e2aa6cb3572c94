"""Reads the list of the tests that may be skipped."""

from dataclasses import dataclass
from pathlib import Path

import tomli

from tools.project import HarnessError
from tools.skips.conditions import CONDITIONS

LIST = Path("tests/allowed_skips.toml")


@dataclass
class Entry:
    tests: list[str]
    reason: str
    when: str | None = None

    def allows(self, test: str) -> bool:
        # What holds on every machine holds in CI, where a new skip must be a new line.
        if self.when is None:
            return test in self.tests
        return any(includes(name, test) for name in self.tests) and CONDITIONS[self.when]()


def includes(name: str, test: str) -> bool:
    """Whether the name is the test's, or that of its folder, file, function or program."""
    return test == name or test.startswith((f"{name}/", f"{name}::", f"{name}["))


def read(root: Path) -> list[Entry]:
    try:
        entries = [Entry(**each) for each in tomli.loads((root / LIST).read_text())["skip"]]
    except (tomli.TOMLDecodeError, KeyError, TypeError) as error:
        raise HarnessError(f"{LIST} is not a list of [[skip]] entries: {error}") from error
    for entry in entries:
        if not (isinstance(entry.tests, list) and entry.tests and entry.reason.strip()):
            raise HarnessError(f"{LIST}: {entry} needs a list of tests, and a reason")
        if entry.when is not None and entry.when not in CONDITIONS:
            raise HarnessError(f'{LIST}: "{entry.when}" is not one of {", ".join(CONDITIONS)}')
    return entries


def refusal(entries: list[Entry], test: str) -> str | None:
    """Why the test may not be skipped on this machine."""
    if any(entry.allows(test) for entry in entries):
        return None
    return f"{test} was skipped, which {LIST} does not allow here. Make it run, or list it."
