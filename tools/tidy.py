"""Runs clang-tidy, in parallel, once on each hand-written C file that the build compiles."""

import argparse
import json
import shutil
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tools.project import ROOT, HarnessError, build_dir, progress, run_main

PINNED = "clang-tidy-14"


def hand_written(database: list[dict[str, str]], root: Path) -> dict[Path, dict[str, str]]:
    """One compile command for each file, however many variants are built from it."""
    commands = {Path(entry["file"]).resolve(): entry for entry in database}
    return {
        path: entry
        for path, entry in commands.items()
        if path.suffix == ".c"
        and {root / name for name in ("bench", "src", "tests", "tools")} & set(path.parents)
    }


def clang_tidy() -> list[str]:
    if shutil.which(PINNED):
        return [PINNED]
    # Each release adds checks to the groups that .clang-tidy turns on.
    progress(f"{PINNED} is not installed, so this clang-tidy's findings are only advice")
    return ["clang-tidy", "--warnings-as-errors=-*"]


def check(command: list[str]) -> bool:
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    print(result.stdout + (result.stderr if result.returncode else ""), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int)
    jobs = parser.parse_args().jobs

    files = hand_written(json.loads((build_dir() / "compile_commands.json").read_text()), ROOT)
    if not files:
        raise HarnessError(f'{build_dir()} compiles nothing in {ROOT}. Run "make clean".')
    largest_first = sorted(files, key=lambda path: -path.stat().st_size)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(jobs) as pool:
        Path(folder, "compile_commands.json").write_text(json.dumps(list(files.values())))
        command = [*clang_tidy(), "--quiet", "-p", folder]
        passed = list(pool.map(check, ([*command, str(path)] for path in largest_first)))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files pass")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    run_main("clang-tidy", main)
