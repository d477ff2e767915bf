"""No probe goes into data or a restartable sequence, and little real code is given up for that."""

import os
import shutil
from pathlib import Path

import pytest

import oracle
from evidence import analyse, check_few_unknown, share_explained
from harness import build, export, private_copy, run, symbols
from listing import stripped, without_sections
from mixed_assembly import generate
from recorder import MODES, blocks_by_address, judge, record, stepped, trace_of

NO_UNWIND = ["-fno-asynchronous-unwind-tables", "-fno-unwind-tables"]
# UCOV_SEEDS=20000 looks further.
SEEDS = int(os.environ.get("UCOV_SEEDS", 1000))


def test_generated_assembly_gets_no_probe_in_data():
    programs = [generate(seed) for seed in range(SEEDS)]
    analyses = analyse(*(program.path for program in programs))
    tempted = 0
    for program, analysis in zip(programs, analyses, strict=True):
        data = {address for extent in program.data for address in extent}
        assert not data & analysis.sites, program.path
        assert all(data.isdisjoint(block) for block in analysis.code), program.path
        assert analysis.sites, program.path
        tempted += not all(data.isdisjoint(block) for block in analysis.guesses)
    assert tempted > SEEDS / 2


@pytest.mark.parametrize("mode", MODES)
def test_results_stay_right_when_guessed_code_runs(mode, engine):
    guesses_that_ran = 0
    # Even seeds have a fixed address. Stepping misses the first instruction of the others.
    for program in map(generate, range(0, 8, 2)):
        command = [f"./{program.path.name}"]
        stepping = stepped(command, [program.path])
        assert record(engine, mode, "--", *command).stdout == stepping.result.stdout
        recording, reached = export(), stepping.reached(program.path.name)
        assert recording["complete"], recording["gaps"]
        blocks = blocks_by_address(recording["modules"][0])
        for start, block in blocks.items():
            assert block["state"] in ("unknown", "covered" if start in reached else "not_covered")
        for guess in analyse(program.path)[0].guesses:
            assert blocks[guess.start]["state"] == "unknown"
            guesses_that_ran += guess.start in reached
        if mode != "hit":
            oracle.check_counts(recording["modules"][0], stepping)
        if mode == "trace":
            oracle.check_order(recording, trace_of(), stepping)
    assert guesses_that_ran > 10


def test_haskell_runs_as_it_does_untraced(engine):
    """GHC puts a table before nearly every place that it takes the address of."""
    command = [private_copy("shellcheck"), "--version"]
    assert record(engine, "hit", "--", *command).stdout == run(*command).stdout


@pytest.mark.parametrize("language", ["C", "C++", "Rust", "Go"])
def test_compiled_code_is_explained(language):
    binary = {
        "C": lambda: shutil.which("lua5.4"),
        "C++": lambda: run("g++", "-print-file-name=libstdc++.so.6").stdout.strip(),
        "Rust": lambda: stripped(build("finder/unwinds.rs", "-O", compiler="rustc")),
        "Go": lambda: "/usr/bin/gofmt",
    }[language]()
    assert share_explained(Path(binary)) > 0.997


def test_most_code_without_unwind_tables_is_explained():
    run("objcopy", "-R", ".eh_frame", "-R", ".eh_frame_hdr", shutil.which("lua5.4"), "lua")
    assert share_explained(Path("lua")) > 0.99


@pytest.mark.parametrize("flags, share", [([], 0), (NO_UNWIND, 0.01)], ids=["unwind", "bare"])
def test_few_blocks_are_unknown(flags, share, engine):
    binary = stripped(build("finder/switches.c", "-O2", *flags))
    recording = judge(engine, "count", [f"./{binary.name}"], [binary], certain=False)
    check_few_unknown(recording["modules"][0], binary, share)


def restartable(*flags):
    return build("finder/restartable.c", "-O2", "-pthread", *flags)


@pytest.mark.parametrize("signature", [[], ["-DSIGNATURE=0x50585058"]], ids=["libc", "own"])
@pytest.mark.parametrize("link",
                         ["-pie", "-no-pie", "-shared -fPIC", "-Wl,-z,pack-relative-relocs"])
def test_restartable_sequence_is_found_and_spared(link, signature):
    binary = restartable(*link.split(), *signature)
    labels = symbols(binary)
    spared = {*range(labels["set_up"], labels["committed"]),
              *range(labels["signature"], labels["handler"])}
    for analysis in analyse(binary, stripped(binary), without_sections(stripped(binary))):
        assert not analysis.sites & spared
        assert {labels["try_to_add"], labels["committed"]} <= analysis.sites
        assert signature or labels["handler"] in analysis.sites


@pytest.mark.parametrize("mode, style", [(mode, []) for mode in MODES]
                         + [("count", ["--probe-every-block"])])
def test_restartable_sequence_loses_no_update(mode, style, engine):
    binary = restartable()
    labels, threads, additions = symbols(binary), 4, 1000
    result = record(engine, mode, *style, "--", stripped(binary), threads, additions)
    total, restarts = map(int, result.stdout.split())
    assert total == threads * additions
    recording = export()
    assert recording["complete"], recording["gaps"]
    blocks = blocks_by_address(recording["modules"][0])
    inside = [block for start, block in blocks.items()
              if labels["set_up"] <= start < labels["committed"]]
    if mode == "hit":
        assert {block["state"] for block in inside} == {"covered"}
        return
    assert "not_covered" not in {block["state"] for block in inside}
    assert blocks[labels["try_to_add"]]["count"] == total + restarts
    assert blocks[labels["set_up"]]["count"] == total + restarts
    assert blocks[labels["committed"]]["count"] == total
    assert blocks[labels["handler"]]["count"] <= restarts
