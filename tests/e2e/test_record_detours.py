"""What is particular to detours: programs that moving could break, and when probes take over."""

import os
import re
import signal
from pathlib import Path

import pytest

from actors import ACTORS
from elf_file import ElfFile
from harness import BUILD, PROGRAMS, build, export, run, ucov
from live import (Live, attached, changed_code, check_counted, recording, tracer_of,
                  wait_until)
from recorder import (FAILED, MODES, blocks_by_address, covered_functions, program, record,
                      repeatable)

# Whether detours can serve to the end.
AWKWARD = {"gs_library": False, "gs_generic": False, "gs_instruction": False, "steps": False,
           "patches": False, "reads": True, "nop": True, "computes": True, "decodes": True,
           "remaps": True, "leaves": True, "interprets": True}


def counts_in(output):
    return [int(word) for word in output.splitlines()[0].split()]


def count_of(binary, name):
    return blocks_by_address(export()["modules"][0])[ElfFile(binary).symbols()[name]]["count"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("what", AWKWARD)
def test_awkward_program(what, mode):
    binary = program("record/awkward.c", f"-D{what.removeprefix('gs_').upper()}")
    untraced = run(binary, what, status=None)
    if untraced.returncode == -signal.SIGILL:
        pytest.skip("no device: this processor or kernel has no wrgsbase")
    # The instruction that is patched has a probe by then, which must go.
    status = FAILED if what == "patches" and mode != "hit" else 0
    assert record("detour", mode, "--", binary, what, status=status).stdout == untraced.stdout
    result = export()
    check_counted(result, binary, counts_in(untraced.stdout))
    assert (result["engine"] == "detour") == AWKWARD[what]
    assert what != "remaps" or count_of(binary, "alone") == (1 if mode == "hit" else 2)


@pytest.mark.parametrize("flags", [[], ["-static"], ["-DTHROUGH_PROC"]], ids=str)
@pytest.mark.parametrize("actor", ["root-bpf", "user-ptrace"])
def test_by_default_a_program_runs_the_code_that_it_has_patched(flags, actor, home):
    binary = program("record/patches_jumps.c", *flags)
    assert run(binary).stdout == "2 2\n"
    assert ACTORS[actor].ucov("record", "--", binary).stdout == "2 2\n"
    assert {"one", "two"} <= covered_functions() and export()["complete"]


def test_a_write_to_proc_gets_no_detours_by_default_and_is_a_gap_with_them():
    binary = program("record/patches_jumps.c", "-DTHROUGH_PROC")
    assert record("auto", "count", "--", binary, status=None).stdout == "2 2\n"
    assert "did not follow" in record("detour", "count", "--", binary, status=FAILED).stderr


@pytest.mark.parametrize("mode, engine", [("hit", "bpf"), ("count", "detour"), ("trace", "detour")])
def test_auto_counts_by_detours(mode, engine, bpf):
    assert ucov("record", "--mode", mode, "--", program("record/version.c")).stderr == ""
    assert export()["engine"] == engine


def test_without_bpf_auto_gives_detours_to_a_program_that_keeps_starting(home):
    """It goes by the time between starts, so the loop goes on until some come close together."""
    binary, user = program("record/awkward.c"), ACTORS["user-ptrace"]
    user.ucov("record", "-m", binary, "--", binary, "reads")
    assert export()["engine"] == "ptrace"
    loop = 'until grep -q memfd: maps; do "$0" maps > maps; done; "$0" nop'
    user.ucov("record", "-m", binary, "--", "sh", "-c", loop, binary)
    assert export()["engine"] == "ptrace,detour" and "returns_past_nop" in covered_functions()
    assert "reads_constant" not in covered_functions()


def test_own_mappings_lie_where_they_would_untraced():
    command = [program("record/awkward.c"), "maps"]
    runs = run(*command, **repeatable()), record("detour", "trace", "--", *command, **repeatable())
    untraced, traced = (re.findall(r"(?m)^\w+-\w+ (?!.*memfd:)", each.stdout) for each in runs)
    assert len(untraced) > 10 and traced == untraced


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_program(sanitizer):
    binary = program("record/awkward.c", f"-fsanitize={sanitizer}")
    result = record("detour", "count", "--", binary, "reads")
    check_counted(export(), binary, counts_in(result.stdout))
    assert export()["engine"] == "detour"


def test_probes_take_over_under_a_tight_limit_on_memory():
    binary = program("record/awkward.c")
    result = ucov("record", "--mode", "trace", "-m", binary, "--", "prlimit", f"--as={64 << 20}",
                  binary, "reads")
    check_counted(export(), binary, counts_in(result.stdout))
    assert "limit on its address space" in result.stderr and "detour" not in export()["engine"]


@pytest.mark.large
def test_threads_get_larger_areas_while_they_run():
    library = build("record/many_branches.s", "-shared", name="libmany.so")
    binary = program("record/late_library.c")
    result = record("detour", "count", "-m", binary, "-m", "libmany*", "--", binary, library)
    recording = export()
    check_counted(recording, binary, counts_in(result.stdout))
    assert recording["engine"] == "detour"
    assert {block["count"] for block in recording["modules"][1]["blocks"]
            if block["function"] == "branches"} == {0, 3}


@pytest.mark.large
@pytest.mark.parametrize("mode", ["count", "trace"])
def test_go_with_preemption_and_nil_dereferences(mode):
    run("go", "build", "-o", "preempted", PROGRAMS / "record/preempted.go",
        env={"PATH": "/usr/bin", "GOCACHE": str(BUILD / "go-cache"), "GOPATH": str(Path.cwd())})
    binary = Path("preempted").absolute()
    output = record("detour", mode, "--", binary).stdout
    assert output == run(binary).stdout and export()["engine"] == "detour"
    assert count_of(binary, "main.bump") == counts_in(output)[0]
    ends = [block["count"] for block in export()["modules"][0]["blocks"]
            if block["function"] == "runtime.goexit.abi0"]
    assert ends[0] == 0 and ends[1] >= 4, "each goroutine returns to just past a nop"
    assert {"runtime.asyncPreempt2", "runtime.sigpanic"} <= covered_functions()


@pytest.mark.parametrize("mode", MODES)
def test_joined_process_is_left_as_it_was_found(mode):
    server = program("record/server.c")
    with Live(server) as target:
        (process,) = target.read()
        target.ask("busy", "busy", "count 1")
        before = Path(f"/proc/{process}/maps").read_text()
        with attached("detour", mode, process, server) as tracer:
            assert "memfd:" in Path(f"/proc/{process}/maps").read_text()
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        assert Path(f"/proc/{process}/maps").read_text() == before
        assert not changed_code(process, server)
        # Only a process whose gs is unused can be joined again.
        record("detour", mode, "-p", process, "--duration", 0.05)
        assert export()["engine"] == "detour" and target.finish() == ""


def test_snapshots_of_busy_threads_are_exact_and_change_nothing():
    server = program("record/server.c")
    with recording("detour", "count", "--", server) as target:
        target.read()
        target.ask("busy", "busy")
        for _ in range(20):
            blocks = export(target.snapshot())["modules"][0]["blocks"]
            assert not [block for block in blocks if block["count"] is None or "at_least" in block
                        or None in (block.get("taken", 0), block.get("not_taken", 0))]
        target.finish()
    assert export()["complete"]


@pytest.mark.parametrize("mode", ["hit", "count"])
def test_joining_a_process_that_is_in_a_handler(mode):
    binary = program("record/in_handler.c")
    with Live(binary) as target:
        (process,) = target.read()
        with attached("detour", mode, process, binary) as tracer:
            assert target.finish() == ""
            assert "signal handler" in tracer.wait()
    assert "work" in covered_functions()


@pytest.mark.parametrize("mode", MODES)
def test_target_outlives_its_supervisor(mode):
    """New threads then share their creator's area, and nobody reads the rings."""
    server = program("record/server.c")
    expected = [int(word) for word in run(server, input="count 9000000\n").stdout.split()[1:]]
    with recording("detour", mode, "--", server) as target:
        (process,) = target.read()
        os.kill(tracer_of(process), signal.SIGKILL)
        wait_until(lambda: not tracer_of(process), "the supervisor is gone")
        assert target.ask("busy", "busy", "fork", "thread", "count 9000000") == expected
