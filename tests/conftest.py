"""Fixtures that all the Python tests share."""

import shutil

import pytest

from tools import conda
from tools.ollama import seeded
from tools.ollama.install import find_ollama
from tools.ollama.server import CPU_ONLY, ENGINES, serve

pytest.register_assert_rewrite("tests.vm.support")


@pytest.fixture(scope="session")
def ollama(pytestconfig):
    """The pinned Ollama. A first run installs it, with its progress on the terminal."""
    with pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled():
        return find_ollama(exact=True)


@pytest.fixture(scope="session")
def with_conda(pytestconfig):
    """A block in which to install what has no other source, with its progress on the terminal."""
    if not any(map(shutil.which, conda.CLIENTS)):
        pytest.skip(f"its program comes from conda-forge: install one of {conda.CLIENTS}")
    return pytestconfig.pluginmanager.getplugin("capturemanager").global_and_fixture_disabled


@pytest.fixture(scope="session")
def from_conda(with_conda):
    def install(*arguments, **options):
        with with_conda():
            return conda.cached(*arguments, **options)

    return install


@pytest.fixture(scope="session")
def ollama_on_cuda12(from_conda):
    """An older Ollama, whose build has machine code."""
    return from_conda("ollama-0.12.1", ["ollama=0.12.1=cuda_129*"], cuda="12.9") / "bin/ollama"


@pytest.fixture(scope="session")
def store(ollama, tmp_path_factory):
    """A folder of Ollama models, with every seeded one in it."""
    folder = tmp_path_factory.mktemp("store")
    with serve(ollama, CPU_ONLY, folder, folder / "models") as server:
        for head_size in seeded.HEAD_SIZES:
            gguf = folder / f"{head_size}.gguf"
            seeded.write_model(gguf, head_size)
            for kind in seeded.KINDS:
                server.client.create(seeded.model_name(kind, head_size), gguf, kind)
    return folder / "models"


@pytest.fixture(scope="session")
def start(ollama, store, tmp_path_factory):
    """start(launcher, engine) runs a server for the length of a with block."""

    def start_server(launcher, engine=ENGINES[0]):
        return serve(ollama, launcher, tmp_path_factory.mktemp("ollama"), store, engine)

    return start_server


@pytest.fixture(scope="session")
def cpus(start):
    """A reference server for each engine."""
    with start(CPU_ONLY, ENGINES[0]) as first, start(CPU_ONLY, ENGINES[1]) as second:
        yield dict(zip(ENGINES, (first, second), strict=True))


@pytest.fixture(scope="session")
def cpu(cpus):
    return cpus[ENGINES[0]]
