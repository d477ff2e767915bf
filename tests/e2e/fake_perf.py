"""Stands in for `perf record -p` on a machine without PT or BTS, for a program without libc.

It single-steps another run of the program, and saves that path as the trace that was asked for.
"""

import os
import pickle
import sys
from pathlib import Path

from branch_paths import PtEncoder, encode_bts, taken_branches, true_path
from harness import private_copy
from perf_file import simple_file


def encode(program: Path) -> dict[str, bytes]:
    path = true_path(private_copy(program, "stepped"))
    return {"intel_bts//u": encode_bts(taken_branches(path)),
            "intel_pt//u": PtEncoder(True, period=16384).follow(path).finish(),
            "intel_pt/noretcomp/u": PtEncoder(False, period=16384).follow(path).finish()}


def main() -> None:
    output, event, pid = (sys.argv[sys.argv.index(option) + 1] for option in ("-o", "-e", "-p"))
    program, kept = Path(os.readlink(f"/proc/{pid}/exe")), Path("traces.pickle")
    if not kept.exists():
        kept.write_bytes(pickle.dumps(encode(program)))
    trace = pickle.loads(kept.read_bytes())[event] * int(os.environ.get("REPEATS", 1))
    kind = "bts" if "bts" in event else "pt"
    simple_file(program, trace, kind, compress="noretcomp" not in event).save(output)
    assert input() == "enable"
    print("ack")


if __name__ == "__main__":
    main()
