"""Unmodified Ollama answers a request through vgpu on NVIDIA's own driver and cuBLAS."""

import sys

import pytest

from tests.rehearsal.ask_ollama import TOKENS
from tools import rehearsal, vgpu
from tools.ollama import seeded
from tools.ollama.compare import require_offload
from tools.ollama.log import Log
from tools.ollama.server import ENGINES


def ask(ollama, home, store, engine, kind, native):
    command = [sys.executable, "-m", "tests.rehearsal.ask_ollama", ollama, home, store, engine]
    trace = {} if native else {"VGPU_TRACE": str(home.with_suffix(".trace"))}
    command.append(seeded.model_name(kind, 64))
    result = rehearsal.run(command, native=native, environment=trace, seconds=900)
    assert result.status == 0, result.stderr
    log = Log((home / "ollama.log").read_text())
    assert len(result.stdout.strip()) == TOKENS
    assert vgpu.messages(log.text) == []
    return result, log


@pytest.mark.parametrize("engine", ENGINES)
def test_it_offloads_every_layer_and_launches_what_it_does_natively(
    ollama, store, tmp_path, engine, capsys
):
    """This build has only PTX, so the driver spends minutes on compiling."""
    remote, log = ask(ollama, tmp_path / "vgpu", store, engine, "F16", native=False)
    layers = require_offload(log)
    assert log.engine() == engine
    assert "cublasGemm" in (tmp_path / "vgpu.trace").read_text()
    native, native_log = ask(ollama, tmp_path / "native", store, engine, "F16", native=True)
    assert require_offload(native_log) == layers
    shorter, longer = sorted((native.launches, remote.launches), key=len)
    assert shorter and shorter == longer[: len(shorter)]
    # Ollama's own engine works ahead, and may begin one more token before it stops.
    assert len(longer) - len(shorter) <= (len(shorter) / TOKENS if engine == "ollama" else 0)
    with capsys.disabled():
        print(
            f"\n{log.device_line()}\n"
            f"Ollama's {engine} engine offloaded all {layers} layers, and answered with {TOKENS} "
            f"tokens through vgpu on NVIDIA's driver {rehearsal.RELEASE} and cuBLAS.\n"
            f"Its {len(shorter)} launches are those of a native run. "
            "No kernel ran, so the tokens mean nothing."
        )


@pytest.mark.parametrize("kind", seeded.KINDS)
def test_a_build_with_machine_code_answers_on_cuda_12(ollama_on_cuda12, store, tmp_path, kind):
    result, log = ask(ollama_on_cuda12, tmp_path / "vgpu", store, ENGINES[0], kind, native=False)
    assert (log.library(), log.offloaded()) == ("cuda", (3, 3))
    assert result.launches
