"""Finding, starting and questioning Ollama, and the models to give it."""
