"""Runs ctest with these arguments, and fails on a skipped program or test that is not listed."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

from tools import skips
from tools.project import HarnessError, run_main


def marked(mark: str, program: str, output: str) -> set[str]:
    """The tests that cmocka has printed after this mark."""
    names = re.findall(rf"\[ *{mark} *\] (.+)", output)
    return {f"{program}/{name}" for name in names if not name.endswith("listed below:")}


def complaints(entries: list[skips.Entry], results: Path) -> Iterator[str | None]:
    listed = {name for entry in entries for name in entry.tests}
    for case in ElementTree.parse(results).iter("testcase"):
        program, output = case.attrib["name"], case.findtext("system-out", "")
        if case.attrib["status"] != "run":
            yield skips.refusal(entries, program)
            continue
        for test in sorted(marked("SKIPPED", program, output)):
            yield skips.refusal(entries, test)
        for name in sorted(listed - marked("RUN", program, output)):
            if name.startswith(f"{program}/"):
                yield f"{skips.LIST} names {name}, but there is no such test."


def main() -> int:
    entries = skips.read(Path.cwd())
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        command = ["ctest", "--output-junit", str(results), *sys.argv[1:]]
        # By default, ctest keeps only the first KiB of what a passing test prints.
        command += ["--test-output-size-passed", str(2**30)]
        if status := subprocess.call(command, env=os.environ | {"CMOCKA_MESSAGE_OUTPUT": "stdout"}):
            return status
        if found := list(filter(None, complaints(entries, results))):
            raise HarnessError("\n".join(found))
    return 0


if __name__ == "__main__":
    run_main("tests", main)
