"""Reads facts from the log of "ollama serve", wherever it ran."""

import re
from dataclasses import dataclass
from datetime import datetime

from tools.project import HarnessError


@dataclass(frozen=True)
class Log:
    text: str

    def _last(self, pattern: str) -> re.Match[str]:
        matches = list(re.finditer(pattern, self.text))
        if not matches:
            raise HarnessError(f"Ollama's log has no line like /{pattern}/")
        return matches[-1]

    def _time_of(self, message: str) -> datetime:
        stamp = self._last(rf'time=(\S+) .*msg="{message}')[1]
        return datetime.fromisoformat(stamp.replace("Z", "+00:00"))

    def device_line(self) -> str:
        return self._last(r'.*msg="inference compute".*')[0]

    def library(self) -> str:
        return self._last(r'msg="inference compute".* library=(\w+)')[1]

    def discovery_seconds(self) -> float:
        start = self._time_of("discovering available GPUs")
        return (self._time_of("inference compute") - start).total_seconds()

    def offloaded(self) -> tuple[int, int]:
        """The last model's layers on the GPU, and its layers in all."""
        match = self._last(r"offloaded (\d+)/(\d+) layers to GPU")
        return int(match[1]), int(match[2])

    def engine(self) -> str:
        """Which engine announced itself for the last model."""
        announcement = self._last(r'msg="starting (go runner|ollama engine)"')[1]
        return "ollama" if announcement == "ollama engine" else "llama.cpp"
