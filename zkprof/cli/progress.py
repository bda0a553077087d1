"""Progress on stderr, with an ETA. It changes only between executions, so it disturbs none."""

import shutil
import sys
import time
from collections.abc import Sequence

from zkprof.campaign.running.executing import Progress
from zkprof.messages import plain, say
from zkprof.quantities import duration

_PRIOR_S = 20  # How much the forecast is trusted before any job has shown this machine's speed.
_CACHED_SHARE = 0.05  # A job that takes less of its forecast came from the cache, and shows no speed.
_BAR_WIDTH = 16


class ProgressLine(Progress):
    def __init__(self, expected_s: Sequence[float]) -> None:
        self._expected_s, self._total_s, self._done_s = expected_s, sum(expected_s), 0.0
        self._begun: set[int] = set()
        self._running: dict[int, float] = {}  # since when
        self._started = time.monotonic()
        self._line = ""
        self._redraws = sys.stderr.isatty()

    def say(self, message: str) -> None:
        self.clear()
        say(message)

    def start(self, index: int, label: str) -> None:
        now, total_s = time.monotonic(), self._total_s
        if not self._begun:
            self._started = now
        self._begun.add(index)
        self._running[index] = now
        # A job that runs beside this one is taken to keep to its forecast.
        done_s = self._done_s + sum(min(now - since, self._expected_s[at]) for at, since in self._running.items())
        pace = (now - self._started + _PRIOR_S) / (done_s + _PRIOR_S)
        filled = round(_BAR_WIDTH * done_s / total_s) if total_s else 0
        bar = f"{'█' * filled}{'░' * (_BAR_WIDTH - filled)} " if self._redraws else ""
        left = duration(pace * max(total_s - done_s, 0))
        self._line = f"{bar}[{len(self._begun)}/{len(self._expected_s)}] ETA {left}: {label}"
        self._show(self._line)

    def finish(self, index: int) -> None:
        expected_s = self._expected_s[index]
        if time.monotonic() - self._running.pop(index) < _CACHED_SHARE * expected_s:
            self._total_s -= expected_s
        else:
            self._done_s += expected_s

    def doing(self, activity: str, is_transient: bool = False) -> None:
        if self._redraws:
            self._show(f"{self._line} ({activity})".lstrip() if activity else self._line)
        else:
            super().doing(activity, is_transient)

    def _show(self, line: str) -> None:
        if self._redraws:
            self.clear()
            print(plain(line)[: shutil.get_terminal_size().columns - 1], end="", file=sys.stderr, flush=True)
        else:
            say(line)

    def clear(self) -> None:
        if self._redraws:
            print("\r" + " " * (shutil.get_terminal_size().columns - 1), end="\r", file=sys.stderr, flush=True)
