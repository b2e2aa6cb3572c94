"""The round trips that real Ollama makes for each decoded token."""

from pathlib import Path

from tools.bench.figures import Figure, Result
from tools.bench.stage import Stage, Way
from tools.ollama import seeded
from tools.ollama.compare import require_offload
from tools.ollama.install import find_ollama
from tools.ollama.round_trips import round_trips
from tools.ollama.server import serve

TOKENS = 24


def write_model(stage: Stage) -> Path:
    gguf = stage.folder() / "model.gguf"
    seeded.write_model(gguf, 64)
    return gguf


def count_round_trips(stage: Stage, transport: str, engine: str) -> Result:
    ollama = stage.once("ollama", lambda: find_ollama(exact=True))
    folder, model = stage.folder(), seeded.model_name("F16", 64)
    launcher = stage.launcher(Way("software", transport), trace=folder / "trace")
    with serve(ollama, launcher, folder, folder / "models", engine) as server:
        server.client.create(model, stage.once("seeded model", lambda: write_model(stage)))
        server.client.generate(model, seeded.prompt(5), TOKENS)
        require_offload(server.log())
    return Result(Figure.of(round_trips((folder / "trace").read_text(), TOKENS), "round trips"))
