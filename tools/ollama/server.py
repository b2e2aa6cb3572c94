"""Starts a private "ollama serve" on this machine's loopback."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tools.ollama.client import Client
from tools.ollama.log import Log
from tools.process import Logged, background

ENGINES = ("llama.cpp", "ollama")
# Put before the command, this keeps Ollama off any GPU that the machine has.
CPU_ONLY = ("env", "OLLAMA_LLM_LIBRARY=cpu", "CUDA_VISIBLE_DEVICES=-1")


@dataclass(frozen=True)
class Server:
    client: Client
    process: Logged

    def log(self) -> Log:
        return Log(self.process.output())


def settings(home: Path, store: Path, engine: str) -> dict[str, str]:
    """The environment that keeps a server apart from the user's own Ollama."""
    return {
        "HOME": str(home),
        "OLLAMA_HOST": "127.0.0.1:0",
        "OLLAMA_MODELS": str(store),
        "OLLAMA_NO_CLOUD": "1",
        # Servers share the store, so none may clear away another's unfinished import.
        "OLLAMA_NOPRUNE": "1",
        "OLLAMA_MAX_LOADED_MODELS": "1",
        "OLLAMA_NEW_ENGINE": str(int(engine == "ollama")),
    }


def inherited(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environment.items() if not name.startswith("OLLAMA_")}


def wait_until_serving(process: Logged) -> int:
    """Waits for the server to have found its devices, and returns its port."""
    port = int(process.wait_for(r"Listening on 127\.0\.0\.1:(\d+) ")[1])
    process.wait_for(r'msg="inference compute".*\n', seconds=120)
    return port


@contextlib.contextmanager
def serve(
    ollama: Path, launcher: Sequence[str], home: Path, store: Path, engine: str = ENGINES[0]
) -> Iterator[Server]:
    """Runs the server behind launcher, with its log in home and its models in store."""
    home.mkdir(parents=True, exist_ok=True)
    environment = inherited(os.environ) | settings(home, store, engine)
    with background([*launcher, ollama, "serve"], home / "ollama.log", environment) as process:
        yield Server(Client("127.0.0.1", wait_until_serving(process)), process)
