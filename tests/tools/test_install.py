"""Ollama comes from the machine, else conda-forge, else its makers: all stand-ins here."""

import functools
import hashlib
import http.server
import platform
import subprocess
import threading

import pytest

from tools import conda
from tools.ollama import install
from tools.project import HarnessError

ARCHIVE = f"ollama-linux-{install.ARCHITECTURES[platform.machine()]}.tar.zst"


@pytest.fixture
def fake_ollama(tmp_path, script):
    def make(name, version=install.PINNED, backend="cuda_v13"):
        library = tmp_path / name / "lib/ollama" / backend / "libggml-cuda.so"
        library.parent.mkdir(parents=True)
        library.touch()
        return script(tmp_path / name / "bin/ollama", f"echo client version is {version} # {name}")

    return make


@pytest.fixture
def path(bare_path, tmp_path, monkeypatch):
    monkeypatch.setenv("VGPU_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("VGPU_OLLAMA", raising=False)
    return bare_path("tar zstd cp")


@pytest.fixture
def site(tmp_path, fake_ollama):
    """The files of a release."""
    folder = tmp_path / "site"
    folder.mkdir()
    tree = fake_ollama("release").parent.parent
    subprocess.run(["tar", "--zstd", "-cf", folder / ARCHIVE, "-C", tree, "."], check=True)
    digest = hashlib.sha256((folder / ARCHIVE).read_bytes()).hexdigest()
    (folder / "sha256sum.txt").write_text(f"{'0' * 64}  ./other.zip\n{digest}  ./{ARCHIVE}\n")
    return folder


@pytest.fixture
def find(site, path):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=site)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        url = f"http://127.0.0.1:{server.server_port}"
        yield functools.partial(install.find_ollama, release_url=url)
        server.shutdown()


def origin(ollama):
    return ollama.read_text().split()[-1]


@pytest.mark.parametrize(
    ("version", "backend", "exact", "expected"),
    [
        ("0.17.0", "cuda_v13", True, "installed"),
        ("0.18.2", "cuda_v13", False, "installed"),
        ("0.18.2", "cuda_v13", True, "release"),
        ("0.12.1", "cuda_v13", False, "release"),
        ("0.17.0", "vulkan", False, "release"),
    ],
)
def test_an_installed_one_is_used_if_fit(
    find, path, fake_ollama, version, backend, exact, expected
):
    (path / "ollama").symlink_to(fake_ollama("installed", version, backend))
    assert origin(find(exact=exact)) == expected


@pytest.mark.parametrize("client", conda.CLIENTS)
def test_conda_forge_comes_before_the_release(find, path, fake_ollama, script, tmp_path, client):
    tree, asked = fake_ollama("conda").parent.parent, tmp_path / "asked"
    script(path / client, f'echo "$CONDA_OVERRIDE_CUDA $*" >>{asked}; cp -r {tree} "$4"')
    assert origin(find(exact=True)) == origin(find(exact=True)) == "conda"
    [request] = asked.read_text().splitlines()
    assert request.startswith("13.0 create")
    assert request.endswith("--override-channels --channel conda-forge ollama=0.17.0=cuda_130*")


def test_a_failing_conda_gives_way_to_the_release(find, path, fake_ollama, script):
    script(path / "conda", f'cp -r {fake_ollama("conda").parent.parent} "$4"; exit 1')
    assert origin(find(exact=True)) == "release"


def test_an_interrupted_install_is_done_again(find, fake_ollama):
    fake_ollama(f"cache/ollama-{install.PINNED}")
    assert origin(find(exact=True)) == "release"


def test_a_damaged_download_is_refused(find, site):
    (site / ARCHIVE).write_bytes((site / ARCHIVE).read_bytes()[:-1])
    with pytest.raises(HarnessError, match="published checksum"):
        find(exact=True)


def test_with_no_source_each_reason_and_the_remedy_are_given(find, site):
    (site / ARCHIVE).unlink()
    with pytest.raises(HarnessError, match="none of micromamba.*404.*VGPU_OLLAMA"):
        find(exact=True)


def test_a_named_one_that_is_unfit_is_an_error(find, fake_ollama, monkeypatch):
    monkeypatch.setenv("VGPU_OLLAMA", str(fake_ollama("named", backend="vulkan")))
    with pytest.raises(HarnessError, match="no CUDA 13 backend"):
        find(exact=False)
