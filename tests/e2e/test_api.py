"""libucov as its users get it: installed, found by pkg-config, and called from C and C++."""

import errno
import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, ROOT, build, export, private_copy, run, symbols, ucov
from installation import environment_for, install_built, library_flags
from live import growing_limits
from oracle import check_coverage, emulate

SOURCES = PROGRAMS / "api"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
STATES = ["not_covered", "covered", "unknown", "excluded"]
SYSTEM, INVALID, FORMAT, UNSUPPORTED, CANNOT_RUN = 2, 3, 4, 6, 8
FUZZ_RUNS = 500_000


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install_built("install", f"PREFIX={folder}")
    return folder


@pytest.fixture(scope="module")
def client(prefix):
    run("g++", "-std=c++11", *STRICT, SOURCES / "client.cpp", *library_flags(prefix),
        "-o", prefix / "client")
    return prefix / "client"


@pytest.fixture(scope="module")
def host(prefix):
    run("gcc", "-D_GNU_SOURCE", SOURCES / "host.c", *library_flags(prefix), "-o", prefix / "host")
    return prefix / "host"


@pytest.fixture(scope="module")
def self_folder(prefix, tmp_path_factory):
    folder = tmp_path_factory.mktemp("self")
    run("gcc", "-shared", "-fPIC", "-fcf-protection=none", "-ftls-model=initial-exec",
        "-Wl,-z,now", SOURCES / "subject.c", "-o", folder / "libsubject.so")
    shutil.copy(folder / "libsubject.so", folder / "libplugin.so")
    run("gcc", "-D_GNU_SOURCE", SOURCES / "self.c", f"-L{folder}", "-lsubject",
        "-Wl,-rpath,$ORIGIN,-S", *library_flags(prefix, static=True), "-o", folder / "self")
    return folder


@pytest.fixture
def self_tracer(self_folder, bpf):
    shutil.copytree(self_folder, ".", dirs_exist_ok=True)
    return Path("self").resolve()


def check_printed(text, recording):
    """The client read what the export shows. Gives its summary."""
    summary, module_line, *rows = (line.split() for line in text.splitlines())
    [module] = recording["modules"]
    assert module_line == [module["path"], module["build_id"], str(len(module["blocks"]))]
    assert rows == [[block["addr"], str(block["size"]), block["function"],
                     str(STATES.index(block["state"])), str(block["count"] or 0)]
                    for block in module["blocks"]]
    return summary


def count_of(recording, program, function):
    address = hex(symbols(program)[function])
    return next(b["count"] for b in recording["modules"][0]["blocks"] if b["addr"] == address)


def test_libraries_show_only_the_headers_symbols(prefix):
    declared = set(re.findall(r"\b(ucov_\w+)\(", (prefix / "include/ucov.h").read_text()))
    names = ["nm", "--defined-only", "--extern-only", "--format=just-symbols"]
    assert set(run(*names, prefix / "lib/libucov.a").stdout.split()) == declared
    dynamic = set(run(*names, "-D", prefix / "lib/libucov.so").stdout.split())
    assert dynamic == {f"{name}@@UCOV_{1 + ('feedback' in name)}" for name in declared} | {
        "UCOV_1", "UCOV_2"}
    assert "[libucov.so.1]" in run("readelf", "-d", prefix / "lib/libucov.so").stdout
    manual = (ROOT / "docs/library.md").read_text()
    assert not {name for name in declared if name not in manual}


def test_header_stands_alone_in_old_c(prefix):
    run("gcc", "-std=c99", *STRICT, "-fsyntax-only", prefix / "include/ucov.h")


def test_analysis_is_a_recording_with_nothing_covered(client):
    program = build("api/ticker.c")
    text = run(client, "analyse", program).stdout
    recording = export("copy.data")
    assert check_printed(text, recording) == ["none", "1", "0", "-1"]
    assert {block["state"] for block in recording["modules"][0]["blocks"]} == {"not_covered"}
    ucov("record", "--mode", "count", "--", program, status=3)
    ucov("merge", "-o", "sum.data", "copy.data", "ucov.data")
    assert count_of(export("sum.data"), program, "tick") == 7


def test_records_saves_and_loads_a_command(client, engine):
    program = build("api/ticker.c")
    result = run(client, "trace", engine, program)
    assert result.stderr == ""
    recording = export("trace.data")
    assert check_printed(result.stdout, recording) == [engine, "2", "0", str(3 << 8)]
    check_coverage(recording["modules"][0], emulate(program, status=3).reached[program])
    assert count_of(recording, program, "tick") == 7
    trace = ucov("export", "--format", "trace", "trace.data").stdout
    assert trace.split().count(hex(symbols(program)["tick"])) == 7
    assert ucov("export", "--format", "trace", "copy.data").stdout == trace
    assert check_printed(run(client, "load", "copy.data").stdout, recording)[1] == "2"
    assert ucov("export", "--format", "trace", "copy.data").stdout == trace


def test_records_a_running_process(client, engine):
    program = build("api/ticker.c")
    with subprocess.Popen([program, "for ever"]) as process:
        try:
            for seconds in growing_limits(0.25):
                text = run(client, "join", engine, process.pid, seconds).stdout
                if count_of(export("copy.data"), program, "tick"):
                    break
            assert process.poll() is None
        finally:
            process.kill()
    assert check_printed(text, export("copy.data")) == [engine, "1", "0", "-1"]
    assert count_of(export("copy.data"), program, "tick") > 0


@pytest.mark.parametrize("arguments, code, number, words", [
    (["load", "missing"], SYSTEM, errno.ENOENT, "missing"),
    (["load", __file__], FORMAT, 0, "test_api.py"),
    (["load", "-"], SYSTEM, errno.ENOENT, "-"),
    (["analyse", __file__], FORMAT, 0, "test_api.py"),
    (["count", "ptrace", "./missing"], CANNOT_RUN, errno.ENOENT, "./missing"),
    (["count", "ptrace"], INVALID, 0, "command"),
    (["join", "ptrace", 0, 1], INVALID, 0, "process id"),
    (["unsized", "ptrace", "true"], INVALID, 0, "struct_size"),
    (["newer", "ptrace", "true"], UNSUPPORTED, 0, "does not have"),
])
def test_errors_have_a_code_and_a_message(client, arguments, code, number, words):
    result = run(client, *arguments, status=1)
    assert result.stdout.startswith(f"{code} {number} ") and words in result.stdout
    assert result.stderr == ""


@pytest.mark.parametrize("scenario", [
    "advises_its_own_options", "refuses_what_it_lacks", "leaves_orphans", "records_side_by_side",
])
def test_recording_inside_a_program(host, engine, scenario):
    build("api/ticker.c")
    assert run(host, engine, scenario).stderr == ""


@pytest.mark.parametrize("scenario", [
    "counts", "makes_no_system_call", "disarms", "follows_threads", "ignores_children",
    "spares_others", "outlasts_dlclose", "refuses_and_cleans_up",
])
def test_tracer(self_tracer, scenario):
    assert run(self_tracer, scenario).stderr == ""


def test_tracer_without_privileges_says_what_it_needs(self_tracer):
    result = run("setpriv", "--bounding-set=-all", "--inh-caps=-all", "--ambient-caps=-all",
                 self_tracer, "counts", status=-signal.SIGABRT)
    assert "CAP_BPF" in result.stderr


def test_tracer_agrees_with_qemu_after_a_reset(self_tracer):
    reached = emulate(self_tracer, "work").reached[Path("libsubject.so").resolve()]
    run(self_tracer, "saves")
    for name in ("hit.data", "count.data"):
        assert check_coverage(export(name)["modules"][0], reached) == 0
    assert count_of(export("count.data"), "libsubject.so", "subject_tick") == 3


@pytest.mark.large
def test_tracer_may_trace_the_code_that_it_calls(self_tracer):
    private_copy(run("gcc", "-print-file-name=libc.so.6").stdout.strip())
    run(self_tracer, "traces_what_it_calls", env={**os.environ, "LD_LIBRARY_PATH": os.getcwd()})
    covered = {block["function"] for module in export()["modules"]
               for block in module["blocks"] if block["state"] == "covered"}
    assert "ucov_tracer_take" in covered and any("pwrite" in name for name in covered)


def test_minimal_example(prefix):
    run("gcc", *STRICT, ROOT / "examples/api-minimal/counts.c", *library_flags(prefix),
        "-o", "counts")
    program = build("api/ticker.c")
    assert f"{symbols(program)['tick']:#x} tick 7\n" in run("./counts", program).stdout


def test_feedback_has_counts_and_operands(prefix):
    library = build("api/riddle.c", "-O0", "-shared", "-fPIC", "-s", name="libriddle.so")
    run("gcc", *STRICT, SOURCES / "feedback.c", library, *library_flags(prefix), "-o", "feedback")
    lines = run("./feedback", "x" * 20).stdout.splitlines()
    assert {"result 20", "counter 20", f"{'x' * 20} swordfish",
            "8 bytes: 7 1122334455667788"} <= set(lines)
    assert "counter 128" in run("./feedback", "x" * 256).stdout


@pytest.mark.large
def test_libfuzzer_example_finds_what_a_blind_fuzzer_does_not(prefix):
    options = ["-seed=1", f"-runs={FUZZ_RUNS}", "-print_final_stats=1"]
    result = run(ROOT / "examples/libfuzzer/run.sh", *options, env=environment_for(prefix))
    assert result.stdout.endswith("uprobe-opened!\n")
    assert "sanitizer" not in run("nm", "-D", "libparser.so").stdout

    run("clang", "-fsanitize=fuzzer", SOURCES / "blind_harness.c", "./libparser.so", "-o", "blind")
    blind = run("./blind", "-max_len=16", "-len_control=0", *options)
    assert f"Done {FUZZ_RUNS} runs" in blind.stderr
    assert "deadly signal" in run("./blind", "crash", status=None).stderr
