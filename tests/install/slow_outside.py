"""Installed outside the checkout, with that deleted, vgpu gives Ollama the CPU's numbers."""

import os
import shutil
import subprocess

import pytest

from tests.install.support import succeed
from tools.ollama import seeded
from tools.ollama.compare import compare, require_offload
from tools.process import background
from tools.project import ROOT

TOKENS = 12


@pytest.fixture(scope="module")
def outside(on_debian, tmp_path_factory):
    """Holds what a clone of the last commit has installed and packed. The clone is gone."""
    folder = tmp_path_factory.mktemp("outside")
    clone = folder / "clone"
    succeed("git", "clone", ROOT.as_uri(), clone)
    environment = {n: v for n, v in os.environ.items() if n not in ("VGPU_BUILD", "MAKEFLAGS")}
    make = ["make", "-C", clone, "install", "package", f"PREFIX={folder}/prefix"]
    subprocess.run(make, env=environment, check=True)
    for side in ("guest", "host"):
        file = next(clone.glob(f"build/packages/vgpu-{side}_*.deb"))
        succeed("dpkg-deb", "--extract", file, folder / side)
    shutil.rmtree(clone)
    (folder / "prefix").rename(folder / "moved")
    return folder


@pytest.mark.parametrize(("host", "guest"), [("moved", "moved"), ("host/usr", "guest/usr")])
def test_ollama_gives_the_cpus_numbers(outside, host, guest, start, cpu, tmp_path):
    address = f"unix:{outside}/vgpu.sock"
    options = ["--state", tmp_path / "state", "--listen", address, "--backend", "software"]
    with background([outside / host / "bin/vgpud", *options], tmp_path / "vgpud.log") as daemon:
        daemon.wait_for("listening on")
        with start([outside / guest / "bin/vgpu", "run", "--server", address, "--"]) as device:
            model = seeded.model_name("Q4_K_M", 64)
            result = compare(device.client, cpu.client, model, seeded.prompt(5), TOKENS)
            assert device.log().library() == "CUDA"
            assert require_offload(device.log()) == 3
    print(result)
    assert result.agrees, str(result)
    assert len(result.differences) == TOKENS
