"""Starts Ollama and asks it once. It runs inside the rehearsal, whose loopback is its own."""

import sys
from pathlib import Path

from tools.ollama import seeded
from tools.ollama.server import serve

TOKENS = 8

if __name__ == "__main__":
    ollama, home, store, engine, model = sys.argv[1:]
    with serve(Path(ollama), [], Path(home), Path(store), engine) as server:
        replies = server.client.stream(model, seeded.prompt(250), TOKENS)
        print("".join(reply["response"] for reply in replies))
