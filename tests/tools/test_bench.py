"""The benchmark runs, and reports what it measured. Its figures are never judged here."""

import json
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from tools import vgpu
from tools.bench import chart, report, sharing
from tools.bench.figures import Figure, Result, at_least, at_most
from tools.bench.rows import ROWS, Row
from tools.project import ROOT, HarnessError, build_dir


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, timeout=600, cwd=ROOT)


def bench(*arguments):
    return run(sys.executable, "-m", "tools.bench", *arguments)


def test_every_quick_row_gives_a_figure(tmp_path):
    result = bench("--quick", "--seconds", "0", "--output", tmp_path)
    assert result.returncode == 0, result.stderr
    quick = [row for row in ROWS if not row.slow]
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    assert [row["name"] for row in rows] == [row.name for row in quick]
    assert all(row["figure"]["median"] > 0 and row["figure"]["samples"] > 0 for row in rows)
    assert all(row.title in result.stdout for row in quick)
    labels = {each.text for each in ElementTree.parse(tmp_path / "results.svg").iter()}
    assert labels >= {row.title for row in quick if row.target}


def test_no_shares_are_given_for_tenants_that_ran_at_once():
    def tenant(began, ended):
        return [SimpleNamespace(output=lambda: f"kernel {began} {ended}\n")]

    sharing.require_turns([tenant(0, 50), tenant(50, 100)], 0, 100)
    with pytest.raises(HarnessError, match="not in turns"):
        sharing.require_turns([tenant(0, 100), tenant(10, 100)], 0, 100)


def test_an_unknown_row_is_refused():
    result = bench("launch", "lunch")
    assert result.returncode == 1
    assert result.stderr == 'bench: there is no row "lunch". --list names them.\n'


def test_no_rate_is_given_for_bytes_that_did_not_move():
    program = build_dir() / "bench/bench_copies"
    result = run(*vgpu.run_with(backend="null"), program, "--seconds", "0", "pageable-upload")
    assert (result.returncode, result.stdout) == (1, "")
    assert "the comparison of what was copied failed" in result.stderr


@pytest.mark.parametrize(
    ("target", "cells", "colour"),
    [
        (at_least(0.5), "≥ 0.5 | yes", chart.MET),
        (at_least(0.6), "≥ 0.6 | NO", chart.MISSED),
        (at_most(0.6), "≤ 0.6 | yes", chart.MET),
        (at_most(0.4), "≤ 0.4 | NO", chart.MISSED),
    ],
)
def test_a_ratio_is_held_against_its_target(target, cells, colour):
    result = Result(Figure(5, 4, "GB/s", 9), Figure(10, 8, "GB/s", 9))
    results = [(Row("copy", "A <copy>", lambda stage: result, target, "memcpy"), result)]
    page = report.with_table(f"before\n{report.START}\nstale\n{report.END}\nafter\n", results)
    assert f"| A <copy> | 5 GB/s | 4 GB/s | memcpy: 10 GB/s | 0.5 | {cells} |\n" in page
    assert page.startswith("before\n") and page.endswith("\nafter\n") and "stale" not in page
    assert colour in {each.get("fill") for each in ElementTree.fromstring(chart.as_svg(results))}


def test_only_a_page_with_a_place_for_it_takes_the_table():
    assert report.with_table((ROOT / "docs/performance.md").read_text(), [])
    with pytest.raises(HarnessError, match="no place for the table"):
        report.with_table("prose alone", [])
