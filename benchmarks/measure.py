"""What the benchmarks share: the data folder, and timing."""

import math
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from threading import Thread

import psutil


@dataclass(frozen=True)
class Cost:
    wall: float
    peak_gb: float
    printed: str = ""
    finished: bool = True

    def __str__(self) -> str:
        return f"{'' if self.finished else 'over '}{self.wall:.2f} s, {self.peak_gb:.2f} GB"


def real_data() -> Path:
    """Return the folder of real data sets."""
    return Path(os.environ.get("EQCELL_DATA") or sys.exit("Set EQCELL_DATA to the folder of real data sets."))


def cost_of(*command: object, until: Path | None = None, patience: float = math.inf, **options: object) -> Cost:
    """Run a whole command, start-up included; or only `until` a file appears, or for `patience` seconds.

    Memory is the peak sum over all its processes, without the pages of files that they share, read 10 times a second.
    """
    with TemporaryFile("w+") as out, TemporaryFile("w+") as errors:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen([str(word) for word in command], stdout=out, stderr=errors, **options)
        waiting = Thread(target=process.communicate)
        waiting.start()
        while waiting.is_alive() and not (until and until.exists()) and time.perf_counter() - start < patience:
            with suppress(psutil.NoSuchProcess):
                memories = [member.memory_info() for member in _family(process)]
                peak = max(peak, sum(memory.rss - memory.shared for memory in memories))
            waiting.join(0.1)
        wall, stopped = time.perf_counter() - start, waiting.is_alive()
        with suppress(psutil.NoSuchProcess):
            for member in _family(process) if stopped else []:
                member.kill()
        waiting.join()
        out.seek(0)
        errors.seek(0)
        if process.returncode and not stopped:
            sys.exit(f"{command} failed:\n{errors.read()}{out.read()}")
        return Cost(wall, peak / 1e9, out.read(), wall < patience)


def _family(process: psutil.Process) -> list[psutil.Process]:
    return [process, *process.children(recursive=True)]


def best_seconds(function: Callable[[], object], repeats: int = 3) -> float:
    """Return the shortest wall time of a few calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)
