"""`ucov merge` on real recordings. The unit tests cover its algebra."""

import os
import shutil
from pathlib import Path

from harness import UCOV, build, export, run, ucov


def record(name, program, *options, rounds=20):
    ucov("record", "-o", name, *options, "--", program, rounds, status=None)


def blocks_of(recording):
    (module,) = export(recording)["modules"]
    return module["blocks"]


def test_counts_add_up_across_paths_and_modes(engine):
    program = build("exports/shapes.c", "-O2")
    shutil.copy(program, "copy")
    record("a", program, "--mode=count", "--engine", engine, rounds=3)
    record("b", "./copy", "--mode=trace", "--engine", engine, rounds=-1)
    record("c", program, "--mode=count", "--engine", engine)
    assert ucov("merge", "-o", "all", "a", "b", "c").stderr == ""
    merged = export("all")
    assert (merged["mode"], merged["engine"]) == ("count", engine)
    for total, *parts in zip(*map(blocks_of, ["all", "a", "b", "c"]), strict=True):
        for field in {"count", "taken", "not_taken"} & set(total):
            values = [part[field] for part in parts]
            if None in values:
                assert total[field] is None or total["at_least"]
            else:
                assert total[field] == sum(values)

    ucov("merge", "-o", "a", "c", "a")
    ucov("merge", "-o", "b", "b", "a")
    assert Path("b").read_bytes() == Path("all").read_bytes()


def test_weakest_mode_wins():
    program = build("exports/shapes.c", "-O2")
    record("hits", program, rounds=-1)
    record("counts", program, "--mode=count")
    assert "no counts" in ucov("merge", "-o", "all", "hits", "counts").stderr
    assert export("all")["mode"] == "hit"
    for total, *parts in zip(*map(blocks_of, ["all", "hits", "counts"]), strict=True):
        states = {part["state"] for part in parts}
        assert total["state"] == min(states, key=["covered", "unknown", "not_covered"].index)
        assert total["count"] in (None, 0, 1)


def test_stripped_and_unstripped_are_one_module():
    program = build("exports/shapes.c", "-O2", "-g")
    run("strip", program, "-o", "stripped")
    record("a", program, "--mode=count")
    record("b", "./stripped", "--mode=count")
    ucov("merge", "-o", "all", "b", "a")
    named, merged = ([block for block in blocks_of(name) if block["function"] == "choose"]
                     for name in ("a", "all"))
    assert named and [2 * block["count"] for block in named] == [b["count"] for b in merged]
    assert "choose" in ucov("report", "all").stdout


def test_filters_combine():
    program = build("exports/shapes.c", "-O2")
    record("whole", program, "--mode=count")
    record("only", program, "--mode=count", "--function=choose")
    record("rest", program, "--mode=count", "--exclude=choose")
    ucov("merge", "-o", "all", "only", "rest")
    assert blocks_of("all") == blocks_of("whole")


def test_different_builds_stay_apart():
    for level in ("O1", "O2"):
        record(level, build("exports/shapes.c", f"-{level}", "-Wl,--build-id=0x12345678"))
    assert "2 different builds of shapes" in ucov("merge", "-o", "all", "O1", "O2").stderr
    modules = export("all")["modules"]
    assert len(modules) == 2 and all(export(name)["modules"][0] in modules for name in ("O1", "O2"))


def test_incomplete_input_makes_the_result_incomplete():
    program = build("exports/shapes.c", "-O2")
    record("whole", program, "--mode=count")
    record("cut", program, "--mode=trace")
    os.truncate("cut", os.path.getsize("cut") - 1)
    assert "cut is incomplete" in ucov("merge", "-o", "all", "whole", "cut").stderr
    assert not export("all")["complete"]
    assert all(block["state"] == "unknown" or block["at_least"] for block in blocks_of("all"))


def test_bad_input_leaves_the_output_alone():
    record("good", build("exports/shapes.c", "-O2"))
    Path("bad").write_bytes(Path("good").read_bytes()[:-1])
    Path("all").write_text("earlier")
    assert "bad: it is truncated" in ucov("merge", "-o", "all", "good", "bad", status=2).stderr
    assert Path("all").read_text() == "earlier"
    assert "-o" in ucov("merge", "good", status=2).stderr
    assert "cannot write" in ucov("merge", "-o", "missing/all", "good", status=2).stderr


def test_pipes():
    record("a", build("exports/shapes.c", "-O2"), "--mode=count")
    ucov("merge", "-o", "twice", "a", "a")
    run("sh", "-c", 'cat a | "$0" merge -o - - a | cat >piped', UCOV)
    assert Path("piped").read_bytes() == Path("twice").read_bytes() and not Path("-").exists()
    with open("twice") as recording:
        assert ucov("report", "-", stdin=recording).stdout == ucov("report", "twice").stdout
