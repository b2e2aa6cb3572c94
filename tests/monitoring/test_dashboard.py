"""Every query of the Grafana dashboard finds something in the served metrics."""

import json
import re

from tests.links.rig import run
from tests.monitoring.host import parse
from tools.project import ROOT

DASHBOARD = json.loads((ROOT / "docs/grafana.json").read_text())
VARIABLES = {"$__rate_interval": "2m", "$instance": "gpu-host", "$tenant": "vm"}


def queries():
    """Each query, with the labels that its legend or variable takes from the result."""
    for panel in DASHBOARD["panels"]:
        for target in panel["targets"]:
            yield target["expr"], re.findall(r"{{(\w+)}}", target["legendFormat"])
    for variable in DASHBOARD["templating"]["list"]:
        if variable["type"] == "query":
            query, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            yield query, [label]


def finds_numbers(query, labels):
    """A promtool test, which fails if the query gives nothing, only NaN, or lacks a label."""
    for name, value in VARIABLES.items():
        query = query.replace(name, value)
    query = f"(({query}) >= 0)"
    for label in labels:
        query = f'({query} unless on({label}) label_replace(vector(0), "none", "", "", ""))'
    return {
        "expr": f"count({query}) > bool 0",
        "eval_time": "1m",
        "exp_samples": [{"labels": "{}", "value": 1}],
    }


def test_every_query_has_data_and_every_metric_is_shown(host, promtool, tmp_path):
    before = parse(host.page())
    host.contend()
    after = parse(host.page())
    series = [
        {"series": name.replace("{", '{instance="gpu-host",'), "values": f"{first} {after[name]}"}
        for name, first in before.items()
    ]

    def check(cases):
        tests = {"tests": [{"interval": "1m", "input_series": series, "promql_expr_test": cases}]}
        (tmp_path / "tests.yml").write_text(json.dumps(tests))
        return run(promtool, "test", "rules", tmp_path / "tests.yml")

    result = check([finds_numbers(*each) for each in queries()])
    assert result.returncode == 0, result.stdout + result.stderr
    wrong = [("vgpu_tenant_nothing", []), ("vgpu_tenant_processes", ["gpu"])]
    assert check([finds_numbers(*each) for each in wrong]).stderr.count("got: nil") == len(wrong)

    asked = " ".join(query for query, _ in queries())
    assert [name for name in re.findall(r"# TYPE (\w+)", host.page()) if name not in asked] == []
