"""What only an AArch64 host can show. The arm64 machine of `make test-kernels` runs it."""

import os
import platform
import random
from pathlib import Path

import pytest

import oracle
from actors import by_afl, by_corpus, verdict_of
from harness import BUILD, PROGRAMS, ROOT, TARGET, build, export, private_copy, ucov
from recorder import FAILED, MODES, covered_functions, judge, program, record, repeatable, stepped

if platform.machine() != "aarch64" and not TARGET:
    pytest.skip("no device: an AArch64 processor; see `make test-kernels`", allow_module_level=True)


@pytest.mark.parametrize("mode", MODES)
def test_exclusive_sequences_end(mode, engine):
    assert record(engine, mode, "--", program("aarch64/swaps.c")).stdout == "600\n"
    assert export()["complete"] and "add_one" in covered_functions()


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("source", ["longjmp.c", "handler_returns.c"])
def test_branch_protection(source, mode, engine):
    binary = program(f"behaviours/{source}", "-mbranch-protection=standard")
    judge(engine, mode, [f"./{binary.name}"], [binary])


def test_auto_does_without_detours(bpf):
    ucov("record", "--mode", "count", "--", "true")
    assert export()["engine"] == bpf
    assert "no detours" in record("detour", "count", "--", "true", status=FAILED).stderr


WITH_AND_WITHOUT_BPF = pytest.mark.parametrize("actor", ["root-bpf", "user-ptrace"], indirect=True)


@WITH_AND_WITHOUT_BPF
def test_library_afl_and_corpus(actor):
    binary = program("behaviours/fork.c")
    recorder = build("api/recorder.c", f"-I{ROOT}/include", BUILD / "libucov.so.1",
                     f"-Wl,-rpath,{BUILD},--allow-shlib-undefined")
    command = [f"./{binary.name}"]
    stepping = stepped(command, [binary])
    for route in (by_afl, by_corpus,
                  lambda *_: actor.untraced(recorder, actor.choice, *command, status=None)):
        route(actor, command)
        recording = export()
        assert (recording["gaps"], recording["engine"]) == ([], actor.engine)
        oracle.check_coverage(oracle.module_named(recording, binary), stepping.reached(binary.name))
        os.unlink("ucov.data")


@WITH_AND_WITHOUT_BPF
def test_validate_and_crosscheck(actor):
    flags = ["-O2", "-Wl,--emit-relocs"]
    binary = build("finder/switches.c", *flags)
    bolted = build("finder/switches.c", *flags, compiler=str(PROGRAMS / "aarch64/bolt.sh"),
                   name="bolted")
    other = program("behaviours/unsafe_starts.c")
    assert verdict_of(actor, "validate", binary, bolted) == "same"
    assert verdict_of(actor, "crosscheck", "--source", "step", "--", other) == "same"


# Short runs, since the oracles are slow under emulation.
REAL_RUNS = {
    "gzip": ["-9", "-n", "-c", "text"],
    "xz": ["-1", "-T1", "-c", "text"],
    "sqlite3": ["-init", os.devnull, ":memory:", ".mode box",
                "create table t(a); insert into t values (1), ('b'); select * from t order by a"],
}
MOST_UNKNOWN = 0.003


@pytest.mark.parametrize("name", REAL_RUNS)
def test_debians_program_equals_qemu(name, bpf):
    binary = private_copy(name)
    Path("text").write_text(" ".join(random.Random(1).choices(["ab", "cde", "f", "ghij"], k=200)))
    command = [f"./{name}", *REAL_RUNS[name]]
    emulation = oracle.emulate(*command, **repeatable())
    for engine, mode in [(bpf, "hit"), (bpf, "count"), ("ptrace", "hit")]:
        result = record(engine, mode, "--", *command, **repeatable())
        assert result.stdout == emulation.result.stdout and export()["complete"]
        unknown = oracle.check_coverage(export()["modules"][0], emulation.reached[binary])
        print(f"{name}, {engine}, {mode}: {unknown:.3%} unknown")
        assert unknown <= MOST_UNKNOWN
