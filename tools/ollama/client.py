"""Ollama's HTTP API. It needs only an address, so the server may be anywhere."""

import hashlib
import http.client
import json
from collections.abc import Generator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tools.project import HarnessError

MOST_LOGPROBS = 20
TIMEOUT_SECONDS = 600


class OllamaError(HarnessError):
    """Ollama reported an error, or stopped answering."""


@dataclass(frozen=True)
class Step:
    """One generated token, and the logprobs of the likeliest candidates, best first."""

    token: str
    logprobs: dict[str, float]


@dataclass(frozen=True)
class Generation:
    steps: list[Step]
    prompt_tokens: int
    tokens_per_second: float

    @property
    def text(self) -> str:
        return "".join(step.token for step in self.steps)


@dataclass(frozen=True)
class Rates:
    """Tokens a second, as Ollama reports them."""

    prompt: float
    decode: float


def parse_step(entry: dict[str, Any]) -> Step:
    logprobs: dict[str, float] = {}
    for candidate in entry["top_logprobs"]:
        # Fragments of UTF-8 characters all arrive as the same text; keep the likeliest.
        logprobs.setdefault(candidate["token"], candidate["logprob"])
    return Step(entry["token"], logprobs)


@dataclass(frozen=True)
class Client:
    host: str
    port: int

    def _replies(self, method: str, path: str, body: bytes) -> Generator[Any, None, None]:
        connection = http.client.HTTPConnection(self.host, self.port, timeout=TIMEOUT_SECONDS)
        try:
            connection.request(method, path, body)
            response = connection.getresponse()
            for line in response:
                reply = json.loads(line)
                if "error" in reply:
                    raise OllamaError(f"Ollama failed {path}: {reply['error']}")
                yield reply
            if response.status >= http.client.BAD_REQUEST:
                raise OllamaError(f"Ollama failed {path} with status {response.status}")
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise OllamaError(f"no answer to {path} at {self.host}:{self.port}: {error}") from error
        finally:
            connection.close()

    def _call(self, method: str, path: str, **request: object) -> Any:
        return list(self._replies(method, path, json.dumps(request).encode()))[-1]

    def create(self, model: str, gguf: Path, kind: str = "F16") -> None:
        """Imports an F16 file, which Ollama quantises if kind is another type."""
        content = gguf.read_bytes()
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        # Ollama hangs up on the upload of a file that it already has.
        try:
            list(self._replies("HEAD", f"/api/blobs/{digest}", b""))
        except OllamaError:
            list(self._replies("POST", f"/api/blobs/{digest}", content))
        quantize = "" if kind == "F16" else kind
        self._call("POST", "/api/create", model=model, files={gguf.name: digest}, quantize=quantize)

    def kind_of(self, model: str) -> str:
        return str(self._call("POST", "/api/show", model=model)["details"]["quantization_level"])

    def gpu_bytes(self, model: str) -> int:
        """How much of a loaded model is in GPU memory."""
        for loaded in self._call("GET", "/api/ps")["models"]:
            if loaded["name"] == f"{model}:latest":
                return int(loaded["size_vram"])
        raise OllamaError(f"{model} is not loaded")

    def stream(self, model: str, prompt: str, tokens: int) -> Generator[Any, None, None]:
        """Continues prompt, as it stands, with the likeliest tokens. Yields Ollama's replies."""
        request = {
            "model": model,
            "prompt": prompt,
            "raw": True,
            "logprobs": True,
            "top_logprobs": MOST_LOGPROBS,
            "options": {
                "temperature": 0,
                "repeat_penalty": 1,
                "num_predict": tokens,
                "num_ctx": 2048,
                # ggml's threads spin while they wait for each other, so a busy machine stalls them.
                "num_thread": 1,
            },
        }
        with closing(self._replies("POST", "/api/generate", json.dumps(request).encode())) as lines:
            for reply in lines:
                yield reply
                if reply["done"]:
                    return
        raise OllamaError("Ollama's answer broke off")

    def generate(self, model: str, prompt: str, tokens: int) -> Generation:
        replies = list(self.stream(model, prompt, tokens))
        steps = [parse_step(entry) for reply in replies for entry in reply.get("logprobs", [])]
        totals = replies[-1]
        rate = totals.get("eval_count", 0) * 1e9 / totals.get("eval_duration", 1)
        return Generation(steps, totals["prompt_eval_count"], rate)

    def rates(self, model: str, prompt: str, tokens: int, threads: int) -> Rates:
        """Times a request without logprobs, which cost a small model much of its time."""
        options = {"temperature": 0, "num_predict": tokens, "num_ctx": 2048, "num_thread": threads}
        totals = self._call(
            "POST", "/api/generate", model=model, prompt=prompt, raw=True, options=options
        )
        if totals.get("eval_count", 0) != tokens:
            raise OllamaError(f"{model} stopped before its {tokens} tokens")
        return Rates(
            prompt=totals["prompt_eval_count"] * 1e9 / totals["prompt_eval_duration"],
            decode=tokens * 1e9 / totals["eval_duration"],
        )
