"""Starts llama-server with the options that Ollama 0.32 gives it, and asks what Ollama asks."""

import contextlib
import http.client
import json
import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.llamacpp.programs import TIMEOUT_SECONDS, LlamaCpp, Run
from tools.ollama.client import MOST_LOGPROBS, Generation, parse_step
from tools.process import POLL_SECONDS, Process, background, free_port
from tools.project import HarnessError


@dataclass(frozen=True)
class Device:
    name: str
    description: str
    total_mib: int
    free_mib: int


def list_devices(llama: LlamaCpp, launcher: Sequence[str]) -> tuple[list[Device], Run]:
    """How Ollama finds the GPUs, and later learns how much memory is free."""
    run = llama.run(launcher, "llama-server", "--list-devices", "--offline", "--verbose")
    rows = re.findall(r"^ +(\w+): (.+) \((\d+) MiB, (\d+) MiB free\)$", run.log, re.MULTILINE)
    return [Device(name, text, int(total), int(free)) for name, text, total, free in rows], run


@dataclass(frozen=True)
class Server:
    port: int
    process: Process

    def _ask(self, method: str, path: str, request: object = None) -> tuple[int, Any]:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            connection.request(method, path, json.dumps(request) if request else None)
            response = connection.getresponse()
            return response.status, json.load(response)

    def failure(self, what: str) -> HarnessError:
        return HarnessError(f"llama-server {what}. Its log ends:\n{self.process.output()[-4000:]}")

    def wait_until_loaded(self) -> None:
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while self.process.status() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                if self._ask("GET", "/health")[0] == http.client.OK:
                    return
            time.sleep(10 * POLL_SECONDS)
        raise self.failure("did not load its model")

    def generate(self, prompt: str, tokens: int) -> Generation:
        """Continues the prompt with the likeliest tokens."""
        request = {"prompt": prompt, "n_predict": tokens, "n_probs": MOST_LOGPROBS}
        request |= {"cache_prompt": True, "temperature": 0, "repeat_penalty": 1}
        try:
            status, reply = self._ask("POST", "/completion", request)
        except OSError as error:
            raise self.failure(f"did not answer: {error}") from error
        if status != http.client.OK:
            raise self.failure(f"answered {reply}")
        steps = [parse_step(entry) for entry in reply["completion_probabilities"]]
        rate = reply["timings"]["predicted_per_second"]
        return Generation(steps, reply["tokens_evaluated"], rate)


@contextlib.contextmanager
def serve(llama: LlamaCpp, launcher: Sequence[str], model: Path, log: Path) -> Iterator[Server]:
    """As Ollama does, it leaves the server to choose how many layers fit, and flash attention."""
    port = free_port()
    options = [
        *("--model", model, "--port", port, "--host", "127.0.0.1", "--no-webui", "--offline"),
        *("-c", 2048, "-np", 1, "--log-verbosity", 4, "--no-log-prefix", "--no-log-timestamps"),
        *("--no-jinja", "--chat-template", "chatml", "--flash-attn", "auto"),
        *("-b", 512, "-ub", 512, "-t", 1, "--context-shift", "--keep", 4),
    ]
    with background(llama.command(launcher, "llama-server", *options), log) as process:
        server = Server(port, process)
        server.wait_until_loaded()
        yield server
