"""The whole of `ucov validate` against a native run, and its memory at two lengths.

The program is Lua, before and after BOLT. Lua hashes the address of a function, so a validation
takes four traced runs.
"""

from harness import PROGRAMS, UCOV, build
from measure import cost, median_seconds, scratch_folder, show
from rewriting import bolt, validate

SCRIPT = PROGRAMS / "record" / "long_run.lua"
TRIAL_ROUNDS = 20
SHORT_BLOCKS, LONG_BLOCKS = 50e6, 500e6


def main() -> None:
    lua = build("validate/lua_host.c", "-O2", "-no-pie", "-Wl,--emit-relocs",
                "-l:liblua5.4.a", "-lm")
    optimised, _ = bolt(lua, "optimised", arguments=[SCRIPT, TRIAL_ROUNDS])
    trial = validate(lua, optimised, "--", SCRIPT, TRIAL_ROUNDS)
    short, long = (int(blocks * TRIAL_ROUNDS / trial["compared"])
                   for blocks in (SHORT_BLOCKS, LONG_BLOCKS))
    native = median_seconds({"native": [lua, SCRIPT, long]})["native"]
    small, large = (cost([UCOV, "validate", lua, optimised, "--", SCRIPT, rounds])
                    for rounds in (short, long))
    show("validate: whole command / native, 500M blocks", large.seconds / native, at_most=150,
         detail=f"{large.seconds:.1f} s, {native:.2f} s")
    show("validate: peak memory, 500M blocks / 50M", large.peak_bytes / small.peak_bytes,
         at_most=1.1, detail=f"{large.peak_bytes >> 20} MiB, {small.peak_bytes >> 20} MiB")


if __name__ == "__main__":
    with scratch_folder():
        main()
