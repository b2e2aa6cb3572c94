"""Makes pytest fail a test or a file that is skipped, or expected to fail, and is not listed."""

from collections.abc import Generator
from typing import TypeVar

import pytest

from tools import skips
from tools.project import HarnessError

Report = TypeVar("Report", pytest.TestReport, pytest.CollectReport)
ENTRIES = pytest.StashKey[list[skips.Entry]]()


def pytest_configure(config: pytest.Config) -> None:
    try:
        config.stash[ENTRIES] = skips.read(config.rootpath)
    except HarnessError as error:
        raise pytest.UsageError(error) from error


def judge(config: pytest.Config, report: Report) -> Report:
    if report.skipped and (refusal := skips.refusal(config.stash[ENTRIES], report.nodeid)):
        # pytest counts no failure that still has this attribute.
        excuse = vars(report).pop("wasxfail", None)
        if isinstance(report.longrepr, tuple):
            excuse = report.longrepr[2]
        report.outcome, report.longrepr = "failed", f"{refusal}\n{excuse}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(
    item: pytest.Item,
) -> Generator[None, pytest.TestReport, pytest.TestReport]:
    return judge(item.config, (yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    return judge(collector.config, (yield))
