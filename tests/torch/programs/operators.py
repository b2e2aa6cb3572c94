"""Compares each of PyTorch's OpInfo operators on the GPU with the CPU, in float32.

Prints one line of JSON for each, whose "outcome" is one of:

  match   every sample gave the CPU's result
  random  the same, but some samples draw random numbers, and of those only shapes were compared
  wrong   a sample gave another result
  failed  a sample raised an error, or the process ended
"""

import argparse
import json
import signal
import subprocess
import sys
import time
import warnings
from collections.abc import Iterator
from typing import Any

STARTING = "starting "


def operators() -> dict[str, Any]:
    import torch.testing._utils

    # This wrapper hides that a sample draws random numbers.
    torch.testing._utils.wrapper_set_seed = lambda op, *args, **kwargs: op(*args, **kwargs)
    from torch.testing._internal.common_methods_invocations import op_db

    return {
        op.full_name: op
        for op in op_db
        if all(op.supports_dtype(torch.float32, device) for device in ("cpu", "cuda"))
    }


def check(op: Any) -> dict[str, Any]:
    import comparison
    import torch

    outcomes: list[str] = []
    causes: dict[str, str] = {}

    def note(error: Exception, where: str) -> None:
        outcomes.append("wrong" if isinstance(error, comparison.Mismatch) else "failed")
        causes.setdefault(outcomes[-1], f"{' '.join(str(error).split())[:300]} ({where[:300]})")

    try:
        for sample in op.sample_inputs("cuda:0", torch.float32, set_seed=False):
            try:
                outcomes.append(comparison.check(op, sample))
            except Exception as error:
                note(error, f"sample {len(outcomes)}: {sample.summary()}")
    except Exception as error:
        note(error, "while making samples")
    worst = next((o for o in ("wrong", "failed", "random", "match") if o in outcomes), "failed")
    return {
        "outcome": worst,
        "samples": len(outcomes),
        "matched": outcomes.count("match"),
        "cause": causes.get(worst, "" if outcomes else "it has no samples"),
    }


def chosen(known: list[str], options: argparse.Namespace) -> list[str]:
    if unknown := set(options.names) - set(known):
        sys.exit(f"no such operators: {', '.join(sorted(unknown))}")
    part, parts = map(int, options.share.split("/"))
    return (options.names or known)[part - 1 :: parts]


def work(options: argparse.Namespace) -> None:
    """Ends early, with an error, once the context is lost."""
    import torch
    from torch.testing._internal.common_utils import set_rng_seed

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    known = operators()
    for name in chosen(list(known), options)[options.start :]:
        # The GPU makes the samples too, and samples of one value would prove little.
        assert len(torch.rand(100, device="cuda").cpu().unique()) > 90, "the GPU does not compute"
        print(STARTING + name, flush=True)
        signal.setitimer(signal.ITIMER_REAL, options.seconds)
        started = time.monotonic()
        set_rng_seed(options.seed)
        report = {"name": name, **check(known[name])}
        print(json.dumps({**report, "seconds": round(time.monotonic() - started, 2)}), flush=True)


def supervise() -> Iterator[str]:
    """Yields the reports of one process after another, each starting where the last ended."""
    begun = 0
    while True:
        start, unreported = begun, None
        command = [sys.executable, *sys.argv, "--start", str(start)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            for line in process.stdout or ():
                if line.startswith(STARTING):
                    begun, unreported = begun + 1, line.removeprefix(STARTING).strip()
                elif line.startswith('{"name"'):
                    unreported = None
                    yield line.strip()
        if unreported:
            cause = f"the process ended with status {process.returncode}"
            yield json.dumps({"name": unreported, "outcome": "failed", "cause": cause})
        elif not process.returncode:
            return
        elif begun == start:
            sys.exit(process.returncode)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help="such as linalg.svd; by default, all")
    parser.add_argument("--share", default="1/1", help="2/3 runs the second of every three")
    parser.add_argument("--seed", type=int, default=0, help="of the samples")
    parser.add_argument("--seconds", type=float, default=600, help="the most for one operator")
    parser.add_argument("--start", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.start is not None:
        work(options)
        return
    for line in supervise():
        print(line, flush=True)


if __name__ == "__main__":
    main()
