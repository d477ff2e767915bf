"""The analysis cache, the size of traces and the memory of merging."""

import os
import shutil

from harness import UCOV, export, private_copy, run
from measure import cost, median_seconds, scratch_folder, show

LUA_WORK = "local t = {} for i = 1, 20000 do t[i % 97 + 1] = tostring(i * i):reverse() end"


def measure_cache() -> None:
    compiler = run("gcc", "-print-prog-name=cc1").stdout.strip()
    objdump = cost(["objdump", "-d", "--no-show-raw-insn", compiler]).seconds
    cold = []
    for _ in range(3):
        shutil.rmtree(os.environ["XDG_CACHE_HOME"], ignore_errors=True)
        cold.append(cost([UCOV, "blocks", "--json", compiler]).seconds)
    cached = median_seconds({"": [UCOV, "blocks", "--summary", compiler]})[""]
    for what, seconds, target in [("blocks --json", sorted(cold)[1], 0.4),
                                  ("loading the cached analysis", cached, 0.03)]:
        show(f"cc1: {what} / objdump -d", seconds / objdump, at_most=target,
             detail=f"{seconds:.2f} s against {objdump:.2f} s")


def measure_trace() -> None:
    run(UCOV, "record", "--mode", "trace", "--", private_copy("lua5.4"), "-e", LUA_WORK,
        timeout=None)
    blocks = sum(block["count"] or 0 for block in export()["modules"][0]["blocks"])
    show("trace of Lua: bytes a block, graph included", os.path.getsize("ucov.data") / blocks,
         at_most=1, detail=f"{blocks} blocks")


def measure_merge() -> None:
    run(UCOV, "record", "--mode", "count", "--", private_copy("perl"), "-e", "1")
    names = [f"shard-{number}" for number in range(1000)]
    for name in names:
        os.link("ucov.data", name)
    few, many = (cost([UCOV, "merge", "-o", "all", *names[:count]]) for count in (10, 1000))
    show("merge of perl: memory for 1,000 recordings / for 10", many.peak_bytes / few.peak_bytes,
         at_most=1.1, detail=f"{many.peak_bytes >> 20} MiB, {many.seconds:.1f} s")


def main() -> None:
    with scratch_folder():
        measure_cache()
        measure_trace()
        measure_merge()


if __name__ == "__main__":
    main()
