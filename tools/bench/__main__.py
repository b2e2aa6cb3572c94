"""Measures what vgpu costs, and says whether each target is met. It needs an idle machine."""

import argparse
from fnmatch import fnmatchcase
from pathlib import Path

from tools.bench import chart, report
from tools.bench.rows import ROWS, Row
from tools.bench.stage import open_stage
from tools.project import ROOT, HarnessError, build_dir, progress, run_main


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="a name or a pattern; default: all")
    parser.add_argument("--list", action="store_true", help="name the rows")
    parser.add_argument("--seconds", type=float, default=1, help="for each figure (1)")
    parser.add_argument("--quick", action="store_true", help="leave out the slow rows")
    parser.add_argument("--output", type=Path, default=build_dir() / "bench", metavar="DIR")
    parser.add_argument("--docs", action="store_true", help="rewrite the docs' table and chart")
    arguments = parser.parse_args()
    if arguments.docs and (arguments.rows or arguments.quick):
        parser.error("--docs needs all the rows")
    return arguments


def choose(patterns: list[str], quick: bool) -> list[Row]:
    for pattern in patterns:
        if not any(fnmatchcase(row.name, pattern) for row in ROWS):
            raise HarnessError(f'there is no row "{pattern}". --list names them.')
    named = [row for row in ROWS if any(fnmatchcase(row.name, each) for each in patterns or "*")]
    return [row for row in named if not (quick and row.slow)]


def main() -> int:
    arguments = parse_arguments()
    rows = choose(arguments.rows, arguments.quick)
    if arguments.list:
        print("\n".join(f"{row.name:28}{row.title}" for row in rows))
        return 0
    results = []
    with open_stage(arguments.seconds) as stage:
        for row in rows:
            progress(row.name)
            results.append((row, row.measure(stage)))
    print(report.as_text(results))

    arguments.output.mkdir(parents=True, exist_ok=True)
    (arguments.output / "results.json").write_text(report.as_json(results))
    (arguments.output / "results.svg").write_text(chart.as_svg(results))
    progress(f"results.json and results.svg are in {arguments.output}")
    if arguments.docs:
        page = ROOT / "docs/performance.md"
        page.write_text(report.with_table(page.read_text(), results))
        page.with_suffix(".svg").write_text(chart.as_svg(results))
    return 0


if __name__ == "__main__":
    run_main("bench", main)
