"""Shows the results as a table, as JSON, and in docs/performance.md."""

import dataclasses
import json
import os
import platform
import re
from collections.abc import Sequence
from pathlib import Path

from tools.bench.figures import Result
from tools.bench.rows import Row
from tools.project import HarnessError

Results = Sequence[tuple[Row, Result]]

HEADINGS = ["", "median", "p99", "baseline", "ratio", "target", "met"]
START, END = "<!-- make bench: start -->", "<!-- make bench: end -->"


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    release = ".".join(platform.release().split(".")[:2])
    name = model[1] if model else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {name}, Linux {release}"


def amount(value: float, unit: str = "") -> str:
    digits = f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{digits} {unit.replace('us', 'µs')}".strip() if unit != "round trips" else digits


def is_met(row: Row, result: Result) -> bool | None:
    return row.target.met_by(result.value) if row.target else None


def cells(row: Row, result: Result) -> list[str]:
    figure, baseline, target = result.figure, result.baseline, row.target
    bound = amount(target.bound, "" if baseline else figure.unit) if target else ""
    return [
        row.title,
        amount(figure.median, figure.unit),
        amount(figure.p99, figure.unit),
        f"{row.against}: {amount(baseline.median, baseline.unit)}" if baseline else "",
        amount(result.value) if baseline else "",
        f"{'≥' if target.is_least else '≤'} {bound}" if target else "",
        {True: "yes", False: "NO", None: ""}[is_met(row, result)],
    ]


def as_text(results: Results) -> str:
    lines = [HEADINGS, *(cells(*each) for each in results)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def as_markdown(results: Results) -> str:
    lines = [HEADINGS, ["---"] * len(HEADINGS), *(cells(*each) for each in results)]
    return "\n".join([f"On {machine()}.", "", *(f"| {' | '.join(line)} |" for line in lines)])


def as_json(results: Results) -> str:
    rows = [
        {
            "name": row.name,
            "title": row.title,
            **dataclasses.asdict(result),
            "value": result.value,
            "target": dataclasses.asdict(row.target) if row.target else None,
            "met": is_met(row, result),
        }
        for row, result in results
    ]
    return json.dumps({"machine": machine(), "rows": rows}, indent=2) + "\n"


def with_table(page: str, results: Results) -> str:
    before, _, rest = page.partition(START)
    _, found, after = rest.partition(END)
    if not found:
        raise HarnessError(f'the page has no place for the table. Add "{START}" and "{END}".')
    return f"{before}{START}\n{as_markdown(results)}\n{END}{after}"
