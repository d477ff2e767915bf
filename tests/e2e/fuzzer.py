"""Running afl-fuzz, and standing in for it on its fork-server protocol."""

import contextlib
import ctypes
import os
import select
import signal
import struct
import subprocess
from collections.abc import Iterator
from pathlib import Path

from harness import UCOV, WATCHDOG_SECONDS

# They skip afl-fuzz's checks of the machine, and have nothing to do with ucov.
AFL_SETTINGS = {"AFL_SKIP_CPUFREQ": "1", "AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES": "1",
                "AFL_NO_AFFINITY": "1", "AFL_NO_UI": "1"}
MAP_SIZE = 1 << 20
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


class Fuzzer:
    """Gives `ucov afl` inputs through the file `input` or standard input, as afl-fuzz would."""

    def __init__(self, arguments: tuple[object, ...], on_standard_input: bool) -> None:
        identifier = LIBC.shmget(0, MAP_SIZE, 0o1600)
        self.map = LIBC.shmat(identifier, None, 0)
        LIBC.shmctl(identifier, 0, None)
        self.file = open("input", "w+b", buffering=0)
        (their_requests, self.requests), (self.replies, their_replies) = os.pipe(), os.pipe()
        os.dup2(their_requests, 198)
        os.dup2(their_replies, 199)
        self.process = subprocess.Popen(
            [UCOV, "afl", *map(str, arguments)], pass_fds=[198, 199],
            stdin=self.file if on_standard_input else subprocess.DEVNULL,
            env={**os.environ, "__AFL_SHM_ID": str(identifier)})
        for descriptor in their_requests, their_replies, 198, 199:
            os.close(descriptor)
        self.size = (self.read() >> 1 & 0x7FFFFF) + 1
        self.timed_out = False

    def is_ready(self, seconds: float) -> bool:
        return bool(select.select([self.replies], [], [], seconds)[0])

    def read(self) -> int:
        assert self.is_ready(WATCHDOG_SECONDS), "ucov does not answer"
        return int(struct.unpack("<i", os.read(self.replies, 4))[0])

    def run(self, content: bytes, seconds: float = WATCHDOG_SECONDS) -> tuple[int, dict[int, int]]:
        """The exit code, or minus the signal, and the bytes of the map that are set."""
        self.file.seek(0)
        self.file.truncate(self.file.write(content))
        self.file.seek(0)
        ctypes.memset(self.map, 0, self.size)
        os.write(self.requests, struct.pack("<I", self.timed_out))
        pid = self.read()
        assert pid > 0
        self.timed_out = not self.is_ready(seconds)
        if self.timed_out:
            os.kill(pid, signal.SIGKILL)
        status = os.waitstatus_to_exitcode(self.read())
        values = ctypes.string_at(self.map, self.size)
        return status, {index: value for index, value in enumerate(values) if value}

    def keep(self, content: bytes) -> dict[int, int]:
        """Runs an input and calibrates it."""
        first, *others = (self.run(content)[1] for _ in range(3))
        assert others == [first, first]
        return first


@contextlib.contextmanager
def fuzzer(*arguments: object, on_standard_input: bool = False) -> Iterator[Fuzzer]:
    driver = Fuzzer(arguments, on_standard_input)
    try:
        yield driver
    finally:
        os.close(driver.requests)
        status = driver.process.wait(WATCHDOG_SECONDS)
        os.close(driver.replies)
        driver.file.close()
        LIBC.shmdt(ctypes.c_void_p(driver.map))
    assert status == 0
