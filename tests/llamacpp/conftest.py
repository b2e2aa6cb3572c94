"""llama.cpp, and a seeded model and text for it."""

import pytest

from tools.llamacpp import install
from tools.llamacpp.programs import LlamaCpp
from tools.ollama import seeded


@pytest.fixture(scope="session")
def llama(from_conda):
    return LlamaCpp(from_conda(install.NAME, install.PACKAGES, install.ALONE) / "bin")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("llamacpp") / "seeded.gguf"
    seeded.write_model(path, head_size=64)
    return path


@pytest.fixture(scope="session")
def text(model):
    path = model.with_name("text.txt")
    path.write_text(seeded.prompt(256), encoding="utf-8")
    return path
