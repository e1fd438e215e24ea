"""Time a whole process, and watch the memory of its tree."""

import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Run:
    seconds: float
    peak: float  # MiB, all processes together
    driver_peak: float  # MiB, the first process alone
    result: dict[str, Any]  # its standard output, if that is a JSON object

    @property
    def f1(self) -> str:
        if "macro_f1" not in self.result:
            return ""
        return f"{100 * self.result['macro_f1']:.1f} / {100 * self.result['micro_f1']:.1f}"

    @property
    def cells(self) -> tuple[str, str, str]:
        return f"{self.seconds:.2f}", f"{self.peak:,.0f}", self.f1


def measure(*command: object, code: int = 0) -> Run:
    """Memory is resident memory, sampled; pages that processes share count once for each."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start, peak, driver_peak = time.perf_counter(), 0, 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=errors)
        sampled = -1.0
        while process.poll() is None:
            if time.perf_counter() - sampled > 0.05:
                sampled = time.perf_counter()
                with suppress(psutil.Error):
                    sizes = [p.memory_info().rss for p in (process, *process.children(True))]
                    peak, driver_peak = max(peak, sum(sizes)), max(driver_peak, sizes[0])
            time.sleep(0.005)
        seconds = time.perf_counter() - start
        out.seek(0)
        errors.seek(0)
        if process.returncode != code:
            print(errors.read()[-3000:], file=sys.stderr)
            raise subprocess.CalledProcessError(process.returncode, process.args)
        text = out.read()
    result = json.loads(text) if text.startswith("{") else {}
    return Run(seconds, peak / 2**20, driver_peak / 2**20, result)


def medians(*jobs: Callable[[], Run]) -> list[Run]:
    """Each job's median of three runs, taken in turns. One that takes over a minute runs once."""
    runs = [[job()] for job in jobs]
    for job, done in list(zip(jobs, runs, strict=True)) * 2:
        if done[0].seconds < 60:
            done.append(job())
    return [sorted(done, key=lambda run: run.seconds)[len(done) // 2] for done in runs]


def system(name: str, train: Path, test: Path, *options: str) -> Run:
    """Train and test one of `systems.py` in a process of its own."""
    return measure(sys.executable, HERE / "systems.py", name, train, test, *options)


def header(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)
