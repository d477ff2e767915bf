"""Running afl-fuzz, and standing in for it on its fork-server protocol."""

import contextlib
import ctypes
import os
import select
import signal
import struct
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from harness import PROGRAMS, UCOV, WATCHDOG_SECONDS, build
from live import wait_until

# For AFL++'s time limits, where nothing is meant to reach them.
WATCHDOG_MILLISECONDS = int(WATCHDOG_SECONDS * 1000)
# They skip afl-fuzz's checks of the machine, and have nothing to do with ucov.
AFL_SETTINGS = {"AFL_SKIP_CPUFREQ": "1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
                "AFL_NO_AFFINITY": "1", "AFL_NO_UI": "1",
                "AFL_FORKSRV_INIT_TMOUT": str(WATCHDOG_MILLISECONDS)}
MAP_SIZE = 1 << 20
PAUSE, CLOCK_NANOSLEEP = 34, 230
NEW_GREETING = 0x41464C01
LIBC = ctypes.CDLL(None, use_errno=True)
LIBC.shmat.restype = ctypes.c_void_p


def write_inputs(folder: str, inputs: dict[str, bytes]) -> None:
    for name, content in inputs.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(content)


def statistics(folder: str) -> dict[str, str]:
    lines = Path(folder, "fuzzer_stats").read_text().splitlines()
    return {key.strip(): value.strip() for key, value in (line.split(":", 1) for line in lines)}


def processes_in(folder: Path) -> list[int]:
    """Those whose command line names the folder, or that work in it; but for this one."""
    found = []
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (os.fsencode(folder) in (entry / "cmdline").read_bytes()
                    or (entry / "cwd").readlink() == folder):
                found.append(int(entry.name))
    return [pid for pid in found if pid != os.getpid()]


def is_waiting_in(call: int, program: Path) -> bool:
    """Whether a process that runs this file is blocked in the system call of this number."""
    for pid in processes_in(program.parent):
        with contextlib.suppress(OSError):
            if (Path(f"/proc/{pid}/exe").readlink() == program
                    and Path(f"/proc/{pid}/syscall").read_text().startswith(f"{call} ")):
                return True
    return False


def driven(source: str, *flags: object, compiler: str = "gcc", name: str = "") -> Path:
    """Builds a file of tests/programs/fuzz with driver.c."""
    return build(f"fuzz/{source}", PROGRAMS / "fuzz" / "driver.c", *flags,
                 "-Wl,--export-dynamic-symbol=fuzz_one", compiler=compiler, name=name)


def shared_memory(size: int) -> tuple[int, int]:
    """The id and the address of a segment that goes with its last user."""
    identifier = LIBC.shmget(0, size, 0o1600)
    address = LIBC.shmat(identifier, None, 0)
    LIBC.shmctl(identifier, 0, None)
    return identifier, address


class Fuzzer:
    """Gives `ucov afl` inputs through a file, standard input or shared memory, like afl-fuzz."""

    def __init__(self, arguments: Sequence[object], on_standard_input: bool, cmplog_size: int,
                 settings: Mapping[str, str]) -> None:
        sizes = {"SHM": MAP_SIZE, "SHM_FUZZ": MAP_SIZE + 4, "CMPLOG_SHM": cmplog_size}
        self.segments = {kind: shared_memory(size) for kind, size in sizes.items() if size}
        self.map = self.segments["SHM"][1]
        names = {f"__AFL_{kind}_ID": str(pair[0]) for kind, pair in self.segments.items()}
        self.file = open("input", "w+b", buffering=0)
        (their_requests, self.requests), (self.replies, their_replies) = os.pipe(), os.pipe()
        os.dup2(their_requests, 198)
        os.dup2(their_replies, 199)
        self.process = subprocess.Popen(
            [UCOV, "afl", *map(str, arguments)], pass_fds=[198, 199], stdout=subprocess.DEVNULL,
            stdin=self.file if on_standard_input else subprocess.DEVNULL,
            env={**os.environ, **names, **settings})
        for descriptor in their_requests, their_replies, 198, 199:
            os.close(descriptor)
        self.timed_out = self.shares_inputs = False
        self.dictionary: set[bytes] = set()

    def shake_hands(self) -> None:
        greeting = self.read()
        if greeting == NEW_GREETING:
            self.write(~NEW_GREETING & 0xFFFFFFFF)
            self.shares_inputs, self.size = bool(self.read() & 2), self.read()
            assert self.read() == NEW_GREETING
            return
        self.size = (greeting >> 1 & 0x7FFFFF) + 1
        self.shares_inputs = bool(greeting & 0x01000000)
        if greeting & 0x11000000:
            self.write(greeting & 0x91000001)
        size = self.read() if greeting & 0x10000000 else 0
        tokens = b""
        while len(tokens) < size:
            tokens += os.read(self.replies, size - len(tokens))
        while tokens:
            self.dictionary.add(tokens[1:1 + tokens[0]])
            tokens = tokens[1 + tokens[0]:]

    def read(self) -> int:
        assert select.select([self.replies], [], [], WATCHDOG_SECONDS)[0], "ucov does not answer"
        return int(struct.unpack("<I", os.read(self.replies, 4))[0])

    def write(self, word: int) -> None:
        os.write(self.requests, struct.pack("<I", word))

    def run(self, content: bytes, hangs_when: Callable[[], object] | None = None,
            kill_signal: int = signal.SIGKILL) -> tuple[int, dict[int, int]]:
        """The exit code, or minus the signal, and the bytes of the map that are set."""
        if self.shares_inputs:
            ctypes.memmove(self.segments["SHM_FUZZ"][1], struct.pack("<I", len(content)) + content,
                           4 + len(content))
        else:
            self.file.seek(0)
            self.file.truncate(self.file.write(content))
            self.file.seek(0)
        ctypes.memset(self.map, 0, self.size)
        self.write(self.timed_out)
        pid = self.read()
        assert pid > 0
        self.timed_out = hangs_when is not None
        if hangs_when:
            wait_until(hangs_when, "the run hangs")
            os.kill(pid, kill_signal)
        status = os.waitstatus_to_exitcode(self.read())
        values = ctypes.string_at(self.map, self.size)
        return status, {index: value for index, value in enumerate(values) if value}


@contextlib.contextmanager
def fuzzer(*arguments: object, on_standard_input: bool = False, cmplog_size: int = 0,
           status: int = 0, **settings: str) -> Iterator[Fuzzer]:
    driver = Fuzzer(arguments, on_standard_input, cmplog_size, settings)
    try:
        driver.shake_hands()
        yield driver
    finally:
        os.close(driver.requests)
        driver.process.wait(WATCHDOG_SECONDS)
        os.close(driver.replies)
        driver.file.close()
        for _, address in driver.segments.values():
            LIBC.shmdt(ctypes.c_void_p(address))
    assert driver.process.returncode == status
