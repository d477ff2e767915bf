"""Recordings that a test takes part in while they run, with tests/programs/record/server.c."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from elf_file import ElfFile
from harness import UCOV, WATCHDOG_SECONDS
from oracle import module_named
from recorder import blocks_by_address


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + WATCHDOG_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain until {what}"
        time.sleep(0.002)


def growing_limits(seconds: float) -> Iterator[float]:
    """For a test of a time limit, which tries again while this machine is too slow for one."""
    while seconds <= WATCHDOG_SECONDS:
        yield seconds
        seconds *= 2


class Live:
    """A process that is spoken to in lines. It has a session of its own, as under a terminal."""

    def __init__(self, *command: object, **options: Any) -> None:
        self.errors = Path(f"errors.{time.monotonic_ns()}")
        with self.errors.open("w") as errors:
            self.process = subprocess.Popen(
                [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                stderr=errors, bufsize=0, start_new_session=True, **options)
        assert self.process.stdin and self.process.stdout
        self.input: IO[bytes] = self.process.stdin
        self.output: IO[bytes] = self.process.stdout

    def __enter__(self) -> "Live":
        return self

    def __exit__(self, *_: object) -> None:
        self.input.close()
        self.output.close()
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def read(self) -> list[int]:
        assert select.select([self.output], [], [], WATCHDOG_SECONDS)[0], "no answer"
        line = self.output.readline()
        assert line, f"the output ended: {self.errors.read_text()}"
        return [int(word) for word in line.split()]

    def tell(self, line: str) -> None:
        self.input.write(f"{line}\n".encode())

    def ask(self, *lines: str) -> list[int]:
        """Gives the answer to the last line."""
        for line in lines:
            self.tell(line)
            answer = self.read()
        return answer

    def wait(self, status: int = 0) -> str:
        """Checks the exit status, and gives what was written to standard error."""
        actual = self.process.wait(WATCHDOG_SECONDS)
        assert actual == status, f"status {actual}, not {status}: {self.errors.read_text()}"
        return self.errors.read_text()

    def finish(self, status: int = 0) -> str:
        self.input.close()
        return self.wait(status)

    def snapshot(self, recording: str = "ucov.data") -> Path:
        path = Path(f"{recording}.snapshot")
        path.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        wait_until(lambda: path.exists() or self.process.poll() is not None, "a snapshot exists")
        assert path.exists(), self.errors.read_text()
        return path


def recording(engine: str, mode: str, *arguments: object, **options: Any) -> Live:
    return Live(UCOV, "record", "--engine", engine, "--mode", mode, *arguments, **options)


@contextlib.contextmanager
def attached(engine: str, mode: str, process: int, program: Path,
             *arguments: object, watched: int = 0) -> Iterator[Live]:
    """Records a running process. When the body starts, it or `watched` has its probes."""
    with recording(engine, mode, "-p", process, *arguments) as tracer:
        wait_until(lambda: changed_code(watched or process, program)
                   or tracer.process.poll() is not None, "there are breakpoints")
        assert tracer.process.poll() is None, tracer.errors.read_text()
        tracer.snapshot().unlink()
        yield tracer


def changed_code(process: int, program: Path) -> int:
    """How many bytes of the program's code are not in the process's memory as in the file."""
    elf = ElfFile(program)
    for line in Path(f"/proc/{process}/maps").read_text().splitlines():
        extent, access, offset, *_, path = line.removesuffix(" (deleted)").split()
        if "x" in access and os.path.basename(path) == program.name:
            start, end = (int(word, 16) for word in extent.split("-"))
            with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
                code = os.pread(memory.fileno(), end - start, start)
            return sum(map(int.__ne__, code, elf.data[int(offset, 16):]))
    raise AssertionError(f"process {process} does not map {program}")


def thread_states(process: int) -> set[str]:
    states = set()
    for task in Path(f"/proc/{process}/task").iterdir():
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # it has just ended
            states.add((task / "stat").read_text().rpartition(")")[2].split()[0])
    return states


def tracer_of(process: int) -> int:
    """The supervisor of a process that is recorded."""
    return int(Path(f"/proc/{process}/status").read_text().partition("TracerPid:")[2].split()[0])


def helpers_in(folder: str) -> list[int]:
    """The processes, of ucov or of its target, that were started with a cache in this folder."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"XDG_CACHE_HOME={folder}/".encode() in (entry / "environ").read_bytes():
                found.append(int(entry.name))
    return found


def children_of(parent: int) -> dict[int, str]:
    """Their ids and names."""
    children = {}
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name, _, rest = (entry / "stat").read_text().partition("(")[2].rpartition(")")
            if int(rest.split()[1]) == parent:
                children[int(entry.name)] = name
    return children


def counted_addresses(program: Path) -> list[int]:
    symbols = ElfFile(program).symbols()
    return [symbols[f"counted_{digit}"] for digit in range(4)]


def counted_blocks(export: Any, program: Path) -> list[Any]:
    """The blocks of the loop in tests/programs/record/counted.h."""
    blocks = blocks_by_address(module_named(export, program))
    return [blocks[address] for address in counted_addresses(program)]


def check_counted(export: Any, program: Path, counts: list[int]) -> None:
    """The recording has exactly the counts that the loop kept itself."""
    blocks = counted_blocks(export, program)
    expected = [min(count, 1) for count in counts] if export["mode"] == "hit" else counts
    assert [block["count"] for block in blocks] == expected, f"{blocks}, not {expected}"
    assert not any(block.get("at_least") for block in blocks), blocks
