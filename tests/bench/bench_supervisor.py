"""What being followed costs the target, and what a recording costs other processes."""

import time

from harness import UCOV
from live import Live, recording
from measure import cost, scratch_folder, show
from recorder import program

ROUNDS = 5
JOIN_SECONDS = 3


def against_native(what: str, job: str) -> None:
    command = [program("supervision/loads_the_kernel.c"), job]
    times = [(cost(command).seconds,
              cost([UCOV, "record", "--engine", "bpf", "--", *command]).seconds)
             for _ in range(ROUNDS)]
    native, recorded = min(pair[0] for pair in times), min(pair[1] for pair in times)
    show(f"supervisor: hit / native, {what}", recorded / native, 1.1,
         detail=f"{recorded:.2f} s / {native:.2f} s")


def cost_to_others() -> None:
    calls = 4_000_000
    command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", f"count={calls // 2}", "status=none"]
    alone, beside = [], []
    for _ in range(ROUNDS):
        alone.append(cost(command).seconds)
        with recording("bpf", "count", "--", program("record/server.c")) as target:
            target.read()
            beside.append(cost(command).seconds)
            target.finish()
        time.sleep(0.5)  # for the keeper to detach
    show("supervisor: another process's calls, beside / alone", min(beside) / min(alone), 1.03,
         detail=f"{(min(beside) - min(alone)) / calls * 1e9:.0f} ns a call")


def joined_server() -> None:
    """The rate counts from ucov's start to its exit, so it includes joining and leaving."""
    binary = program("supervision/loads_the_kernel.c", "-DBALLAST")
    cost([UCOV, "record", "--", binary, "server"])  # fills the cache of analyses
    with Live(binary, "server") as server:
        (process,) = server.read()
        start, alone = time.monotonic(), 0
        while time.monotonic() < start + JOIN_SECONDS:
            alone += len(server.ask(""))
        start, joined = time.monotonic(), 0
        with recording("bpf", "hit", "-p", process, "--duration", JOIN_SECONDS) as tool:
            while tool.process.poll() is None:
                joined += len(server.ask(""))
            seconds = time.monotonic() - start
            tool.wait()
    show("supervisor: a forking server's rate, joined / alone",
         joined / seconds / (alone / JOIN_SECONDS), at_least=0.5,
         detail=f"{alone / JOIN_SECONDS:.0f} a second alone")
    show("supervisor: seconds that ucov takes beyond --duration", seconds - JOIN_SECONDS, 2)


if __name__ == "__main__":
    with scratch_folder():
        against_native("1,000 signals a second", "signals")
        against_native("a million system calls", "calls")
        cost_to_others()
        joined_server()
