"""vgpu smi, and the queries that scripts make of nvidia-smi."""

import json
import re

import pytest

from tests.discovery.support import run, stub_driver
from tools import vgpu


@pytest.fixture(scope="module")
def report(server):
    result = run(vgpu.program("vgpu"), "smi", "--server", server, "--json")
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.fixture
def nvidia_smi(under_run):
    def ask(*arguments):
        result = run(*under_run, "nvidia-smi", *arguments)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    return ask


def test_json_describes_the_device(report):
    [gpu] = report["gpus"]
    assert (report["version"], report["cuda_version"]) == (1, "13.0")
    assert (gpu["index"], gpu["name"], gpu["compute_cap"]) == (0, "vgpu software device", "9.0")
    assert re.fullmatch(r"GPU-[0-9a-f-]{36}", gpu["uuid"])
    assert 0 < gpu["memory.free"] <= gpu["memory.total"]
    assert gpu["fan.speed"] is None


def test_the_summary_is_the_same_under_both_names(server, report, nvidia_smi):
    for text in (run(vgpu.program("vgpu"), "smi", VGPU_SERVER=server).stdout, nvidia_smi()):
        assert f"Driver Version: {report['driver_version']}    CUDA Version: 13.0" in text
        assert "GPU 0: vgpu software device" in text
        assert f"MiB / {report['gpus'][0]['memory.total']} MiB" in text


def test_the_list_has_nvidias_form(report, nvidia_smi):
    assert nvidia_smi("-L") == f"GPU 0: vgpu software device (UUID: {report['gpus'][0]['uuid']})\n"


def test_csv_has_a_header_and_units_unless_told_otherwise(report, nvidia_smi):
    total = report["gpus"][0]["memory.total"]
    query = "--query-gpu=index,gpu_name,memory.total,fan.speed"
    assert nvidia_smi(query, "--format=csv").splitlines() == [
        "index, name, memory.total [MiB], fan.speed [%]",
        f"0, vgpu software device, {total} MiB, [N/A]",
    ]
    bare = nvidia_smi(query, "--format=csv,noheader,nounits")
    assert bare == f"0, vgpu software device, {total}, [N/A]\n"


def test_every_listed_field_can_be_queried(nvidia_smi):
    names = [line.split()[0] for line in nvidia_smi("--help-query-gpu").splitlines()]
    row = nvidia_smi("--query-gpu", ",".join(names), "--format", "csv,noheader")
    values = dict(zip(names, row.strip().split(", "), strict=True))
    assert re.fullmatch(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}", values["timestamp"])
    assert re.fullmatch(r"[0-9A-F]{8}:[0-9A-F]{2}:[0-9A-F]{2}\.0", values["pci.bus_id"])


def test_a_gpu_is_chosen_by_index_uuid_or_bus_id(report, nvidia_smi):
    [gpu] = report["gpus"]
    for name in ("0", gpu["uuid"], gpu["pci.bus_id"], gpu["pci.bus_id"][4:]):
        assert nvidia_smi("-i", name, "--query-gpu=index", "--format=csv,noheader") == "0\n"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("--query-gpu=name,colour --format=csv", 2, '"colour" is not a valid field'),
        ("--query-gpu=name", 2, "--format=csv"),
        ("--query-gpu=name --format=xml", 2, 'no format "xml"'),
        ("dmon", 2, "does not support dmon"),
        ("-L -i", 2, "-i needs a value"),
        ("-L -i 7", 6, 'no GPU "7"'),
    ],
)
def test_mistakes_are_named(under_run, arguments, status, message):
    result = run(*under_run, "nvidia-smi", *arguments.split())
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr


def test_a_server_that_is_down_is_named(under_run, tmp_path):
    address = f"unix:{tmp_path}/none"
    own = run(vgpu.program("vgpu"), "smi", "--server", address)
    other = run(*under_run, "env", f"VGPU_SERVER={address}", "nvidia-smi")
    assert (own.returncode, other.returncode) == (1, 9)
    assert f"cannot reach {address}" in own.stderr and own.stderr == other.stderr


def test_a_stub_driver_on_the_search_path_is_passed_by(server, tmp_path):
    stub_driver(tmp_path)
    result = run(vgpu.program("vgpu"), "smi", "--server", server, LD_LIBRARY_PATH=tmp_path)
    assert "vgpu software device" in result.stdout
