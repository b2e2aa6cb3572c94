"""Counts the round trips that Ollama makes for a token, in the trace of "vgpu run --trace"."""

import re
import statistics

from tools.project import HarnessError

PER_TOKEN = {"llama.cpp": 1, "ollama": 2}
"""What each engine needs."""


def round_trips(trace: str, tokens: int) -> list[int]:
    """Each decoded token is one graph launch, so these are the round trips between two."""
    steps = trace.split("cudaGraphLaunch")[1:-1]
    if len(steps) < tokens // 2:
        raise HarnessError(f"the trace has only {len(steps)} whole steps for {tokens} tokens")
    return [sum(map(int, re.findall(r"round_trips=(\d+)", step))) for step in steps]


def usual_round_trips(trace: str, tokens: int) -> float:
    return statistics.median(round_trips(trace, tokens))
