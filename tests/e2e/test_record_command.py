"""`ucov record` as a command: what passes through it, and what it refuses."""

import os
import signal
import struct
from pathlib import Path

import pytest

from harness import UCOV, export, run, ucov
from recorder import FAILED, MODES, covered_functions, program, record

EARLIER = b"an earlier recording"


def unusual_surroundings():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGTERM])
    os.umask(0o27)
    os.dup2(0, 9)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("prepare", [None, unusual_surroundings], ids=["usual", "unusual"])
@pytest.mark.parametrize("flags", [[], ["-DBALLAST", "-pie"], ["-DBALLAST", "-static-pie"]],
                         ids=["small", "large", "large_static"])
def test_target_inherits_what_it_would_untraced(flags, prepare, mode, engine):
    command = [program("record/surroundings.c", *flags), "", "two words", "--mode", "-o"]
    options = dict(input="some \udcff bytes\n" * 3, status=42, preexec_fn=prepare, close_fds=False)
    untraced, traced = run(*command, **options), record(engine, mode, "--", *command, **options)
    assert traced.stdout == untraced.stdout
    assert untraced.stderr in traced.stderr
    assert "main" in covered_functions() and "ballast" not in covered_functions()


def test_closed_standard_streams_stay_closed(engine):
    binary = program("record/surroundings.c")
    options = dict(status=42, preexec_fn=lambda: (os.close(0), os.close(2)))
    assert record(engine, "trace", "--", binary, **options).stdout == run(binary, **options).stdout
    assert "main" in covered_functions()


def test_command_is_found_on_the_path(engine, monkeypatch):
    os.mkdir("bin")
    binary = program("record/version.c").rename("bin/version").resolve()
    monkeypatch.setenv("PATH", f"/nowhere:{binary.parent}:{os.environ['PATH']}")
    record(engine, "hit", "-o", "other.data", "--", "version")
    assert [module["path"] for module in export("other.data")["modules"]] == [str(binary)]
    assert not Path("ucov.data").exists()


def test_defaults():
    ucov("record", "--", program("record/version.c"))
    assert export()["mode"] == "hit" and "work" in covered_functions()


def test_recording_is_read_without_the_program(engine):
    binary = program("record/version.c")
    record(engine, "count", "--", binary)
    before = export()
    binary.unlink()
    assert export() == before and "work" in ucov("report").stdout


def write(name, content, permissions=0o755):
    Path(name).write_bytes(content)
    Path(name).chmod(permissions)


# The arguments, the exit status, and words that the message must hold.
REFUSALS = {
    "missing command": (["--", "./missing"], 127, ["missing", "o such file|not found"]),
    "command not on the path": (["--", "no-such-program"], 127, ["no-such-program"]),
    "not executable": (["--", "./plain"], 126, ["plain", "ermission|executable"]),
    "folder": (["--", "./folder"], 126, ["folder"]),
    "not ELF": (["-m", "./text", "--", "./version"], FAILED, ["text", "ELF"]),
    "cut short": (["-m", "./short", "--", "./version"], FAILED, ["short"]),
    "architecture": (["-m", "./arm", "--", "./version"], FAILED, ["arm", "x86-64"]),
    "glob with a folder": (["-m", "lib/*.so", "--", "./version"], FAILED, ["lib/*.so", "glob"]),
    "removed option": (["--in-place", "--", "./version"], FAILED, ["--in-place"]),
    "empty list of processes": (["-p", ""], FAILED, ["no process id"]),
    "missing output folder": (["-o", "nowhere/out", "--", "./version"], FAILED, ["nowhere/out"]),
    "output is a folder": (["-o", "folder", "--", "./version"], FAILED, ["folder"]),
    "output is the program": (["-o", "version", "--", "./version"], FAILED, ["version"]),
    "no such function": (["--function", "nothing*", "--", "./version"], FAILED, ["function"]),
    "no such mode": (["--mode", "all", "--", "./version"], FAILED, ["all", "count"]),
    "no such engine": (["--engine", "steam", "--", "./version"], FAILED, ["steam", "ptrace"]),
    "no command": ([], FAILED, ["command|COMMAND"]),
    "no such process": (["-p", 2**22 + 1], FAILED, [str(2**22 + 1)]),
    "process and command": (["-p", 2**22 + 1, "--", "./version"], FAILED, ["-p"]),
    "duration is no number": (["-p", 2**22 + 1, "--duration", "long"], FAILED, ["long"]),
}


def check_refusal(result, words):
    assert result.stdout == "", "the target started"
    assert len([line for line in result.stderr.splitlines() if line.startswith("ucov")]) == 1
    for choices in words:
        assert any(word in result.stderr for word in choices.split("|")), result.stderr
    assert Path("ucov.data").read_bytes() == EARLIER


@pytest.mark.parametrize("case", REFUSALS)
def test_refusal_comes_before_the_target_starts(case, engine):
    code = program("record/version.c").read_bytes()
    write("plain", code, 0o644)
    write("text", b"words, and enough of them to fill a header\n" * 9)
    write("short", code[:200])
    write("arm", code[:18] + struct.pack("<H", 183) + code[20:])
    write("ucov.data", EARLIER)
    os.mkdir("folder")
    before = sorted(os.listdir())
    arguments, status, words = REFUSALS[case]
    check_refusal(ucov("record", "--engine", engine, *arguments, status=status), words)
    assert sorted(os.listdir()) == before and Path("version").read_bytes() == code


@pytest.mark.parametrize("error, words", [("EPERM", ["root", "ptrace"]),
                                          ("EINVAL", ["6.6", "ptrace"])])
def test_refusal_without_privilege_or_on_an_old_kernel(error, words, bpf):
    """A system call filter gives the answers that such kernels give."""
    write("ucov.data", EARLIER)
    check_refusal(run(program("record/without_bpf.c"), error, UCOV, "record", "--engine", "bpf",
                      "--", program("record/version.c"), status=FAILED), words)


def test_script_without_a_first_line_runs_in_the_shell(engine):
    Path("script").write_text(f"{program('record/version.c')}\n")
    Path("script").chmod(0o755)
    assert record(engine, "hit", "--", "./script").stdout == run("sh", "script").stdout
    assert "main" in covered_functions()


def test_missing_interpreter_is_named_as_the_cause(engine):
    Path("script").write_bytes(b"#!/bin/sh\r\ntrue\r\n")
    Path("script").chmod(0o755)
    assert "interpreter" in record(engine, "hit", "--", "./script", status=127).stderr


def test_glob_that_the_shell_expanded_runs_nothing(engine):
    binary = program("record/version.c")
    result = record(engine, "hit", "-m", binary, binary, "--", "true", status=FAILED)
    assert "its own -m" in result.stderr and not result.stdout
