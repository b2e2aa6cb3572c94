"""Runs shell commands at once, and labels each line of their output. Fails if any of them does."""

import argparse
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from tools.project import HarnessError, run_main


def run_lane(lane: str) -> int:
    name, _, command = lane.partition("=")
    began = time.monotonic()
    with subprocess.Popen(
        command,
        shell=True,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            sys.stdout.write(f"{name}| {line.rstrip()}\n")
            sys.stdout.flush()
    outcome = "FAILED" if process.returncode else "passed"
    print(f"{name}| {outcome} after {time.monotonic() - began:.0f} s", flush=True)
    return process.returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lanes", nargs="+", metavar="NAME=COMMAND")
    lanes = parser.parse_args().lanes
    with ThreadPoolExecutor(len(lanes)) as pool:
        statuses = list(pool.map(run_lane, lanes))
    failed = [lane.partition("=")[0] for lane, bad in zip(lanes, statuses, strict=True) if bad]
    if failed:
        raise HarnessError(f"failed: {', '.join(failed)}. Look for the lines with that label.")
    return 0


if __name__ == "__main__":
    run_main("tests", main)
