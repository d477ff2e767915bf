"""Timing for the benchmarks. Commands take turns, so that noise falls on all of them alike."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

Command = Sequence[object]


@dataclass
class Cost:
    seconds: float
    peak_bytes: int


@contextlib.contextmanager
def scratch_folder() -> Iterator[None]:
    """Works in a temporary folder with an empty analysis cache."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.environ["XDG_CACHE_HOME"] = os.path.join(folder, "cache")
        yield


def cost(command: Command, status: int = 0) -> Cost:
    """One run, with its standard output discarded."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [str(word) for word in command], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    )
    _, wait_status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    process.returncode = os.waitstatus_to_exitcode(wait_status)
    if process.returncode != status:
        raise RuntimeError(f"{command} gave status {process.returncode}")
    return Cost(seconds, usage.ru_maxrss * 1024)


def median_seconds(commands: Mapping[str, Command], rounds: int = 5) -> dict[str, float]:
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            times[name].append(cost(command).seconds)
    return {name: statistics.median(values) for name, values in times.items()}


def show(what: str, value: float, at_most: float | None = None, at_least: float | None = None,
         detail: str = "") -> None:
    """Prints one figure beside its target."""
    verdict = ""
    if at_most is not None:
        verdict = f"at most {at_most:g}: {'met' if value <= at_most else 'MISSED'}"
    if at_least is not None:
        verdict = f"at least {at_least:g}: {'met' if value >= at_least else 'MISSED'}"
    print(f"{what:<58} {value:9.3f}  {verdict:<22} {detail}".rstrip(), flush=True)
