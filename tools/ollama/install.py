"""Finds an Ollama that has its CUDA 13 backend, and fetches one if there is none."""

import hashlib
import http.client
import os
import platform
import re
import shutil
import subprocess
import tempfile
import urllib.request
from collections.abc import Callable
from pathlib import Path

from tqdm import tqdm  # type: ignore[import-untyped]

from tools import conda
from tools.project import HarnessError, cache_entry, progress

PINNED = "0.17.0"
FIRST_WITH_LOGPROBS = (0, 12, 11)
RELEASE_URL = f"https://github.com/ollama/ollama/releases/download/v{PINNED}"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def version_of(ollama: Path) -> str | None:
    # Nothing listens on port 0, so Ollama reports its own version and not some running server's.
    environment = {**os.environ, "OLLAMA_HOST": "127.0.0.1:0"}
    try:
        result = subprocess.run(
            [ollama, "--version"], env=environment, capture_output=True, text=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.search(r"version is (\d+\.\d+\.\d+)", result.stdout)
    return match[1] if match else None


def objection(ollama: Path, exact: bool) -> str | None:
    """Why this Ollama will not do, or None if it will."""
    version = version_of(ollama)
    if version is None:
        return "it does not run"
    if not (ollama.resolve().parent.parent / "lib/ollama/cuda_v13/libggml-cuda.so").exists():
        return "it has no CUDA 13 backend"
    if exact and version != PINNED:
        return f"it is version {version}, not {PINNED}"
    if tuple(map(int, version.split("."))) < FIRST_WITH_LOGPROBS:
        return f"version {version} is too old to report logprobs"
    return None


def from_conda_forge(prefix: Path) -> None:
    progress(f"installing Ollama {PINNED} from conda-forge into {prefix}")
    conda.run("create", prefix, [f"ollama={PINNED}=cuda_130*"])


def download(url: str, destination: Path) -> str:
    """Returns the SHA-256 of what arrived."""
    digest = hashlib.sha256()
    try:
        with (
            urllib.request.urlopen(url, timeout=60) as response,
            destination.open("wb") as file,
            tqdm(desc=destination.name, total=response.length, unit="B", unit_scale=True) as bar,
        ):
            while chunk := response.read(1 << 20):
                file.write(chunk)
                digest.update(chunk)
                bar.update(len(chunk))
    except (OSError, http.client.HTTPException) as error:
        raise HarnessError(f"cannot download {url}: {error}") from error
    return digest.hexdigest()


def from_release(prefix: Path, release_url: str) -> None:
    machine = platform.machine()
    name = f"ollama-linux-{ARCHITECTURES.get(machine, machine)}.tar.zst"
    progress(f"downloading Ollama {PINNED} from {release_url} into {prefix}")
    prefix.mkdir()
    with tempfile.TemporaryDirectory(dir=prefix) as folder:
        sums, archive = Path(folder, "sha256sum.txt"), Path(folder, name)
        download(f"{release_url}/{sums.name}", sums)
        digest = download(f"{release_url}/{name}", archive)
        published = rf"^{digest} +(\./)?{re.escape(name)}$"
        if not re.search(published, sums.read_text(errors="replace"), re.MULTILINE):
            raise HarnessError(f"{name} does not have its published checksum")
        if subprocess.call(["tar", "--zstd", "--no-same-owner", "-xf", archive, "-C", prefix]):
            raise HarnessError(f"cannot unpack {name}")


def install(prefix: Path, release_url: str) -> None:
    sources: dict[str, Callable[[], None]] = {
        "conda-forge": lambda: from_conda_forge(prefix),
        "Ollama's release": lambda: from_release(prefix, release_url),
    }
    failures = []
    for source, fetch in sources.items():
        shutil.rmtree(prefix, ignore_errors=True)
        try:
            fetch()
        except HarnessError as error:
            reason: str | None = str(error)
        else:
            reason = objection(prefix / "bin/ollama", exact=True)
        if reason is None:
            return
        failures.append(f"{source}: {reason}")
        progress(failures[-1])
    raise HarnessError(
        f"cannot get Ollama ({'; '.join(failures)}). Install Ollama {PINNED} with its CUDA "
        "backend, and put it on PATH or name it in VGPU_OLLAMA."
    )


def cached(release_url: str) -> Path:
    with cache_entry(f"ollama-{PINNED}") as prefix:
        ollama, done = prefix / "bin/ollama", prefix / "install.done"
        if not done.exists() or objection(ollama, exact=True):
            install(prefix, release_url)
            done.touch()
    return ollama


def find_ollama(*, exact: bool, release_url: str = RELEASE_URL) -> Path:
    """The program to run. With exact, only the pinned version will do."""
    if named := os.environ.get("VGPU_OLLAMA"):
        if reason := objection(Path(named).absolute(), exact=False):
            raise HarnessError(f"cannot use VGPU_OLLAMA={named}: {reason}. Correct it or unset it.")
        return Path(named).absolute()
    if installed := shutil.which("ollama"):
        reason = objection(Path(installed), exact)
        if reason is None:
            return Path(installed)
        progress(f"not using {installed}: {reason}")
    return cached(release_url)
