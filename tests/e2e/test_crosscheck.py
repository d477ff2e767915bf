"""`ucov crosscheck` finds what the analysis and the probes miss, and nothing else."""

import json
import os
import pty
import re
import shutil
import sys
from pathlib import Path

import pytest

from branch_paths import PtEncoder, build_bare, true_path
from harness import build, private_copy, run, symbols, ucov
from perf_file import simple_file

KINDS = "unknown_code", "targets_inside_blocks", "only_witness", "only_probes"
STATUSES = {"same": 0, "differs": 1, "inconclusive": 2}


def crosscheck(verdict, *arguments, **options):
    output = ucov("crosscheck", "--json", *arguments, status=None, **options)
    assert output.returncode == STATUSES[verdict], output.stdout + output.stderr
    result = json.loads(output.stdout)
    assert result["verdict"] == verdict
    return result


def findings(result):
    return {(kind, int(entry["addr"], 16)) for kind in KINDS for entry in result[kind]}


def test_an_honest_run_is_the_same(engine):
    program = build_bare("mixed.c")
    result = crosscheck("same", "--source", "step", "--engine", engine, "--", program)
    assert (result["source"], result["engine"], findings(result)) == ("step", engine, set())
    assert result["blocks_compared"] > result["blocks_in_both"] > 25


@pytest.mark.parametrize("name", ["fork", "handler_longjmps", "fault_first", "exec"])
def test_processes_and_signals(name):
    program = build(f"behaviours/{name}.c", "-O2", "-static", "-D_GNU_SOURCE")
    assert crosscheck("same", "--source", "step", "--", program)["blocks_in_both"] > 300


def test_code_outside_the_modules_runs_freely_and_unharmed():
    """Stepping all of it would take hours."""
    program = build("hwtrace/leaves_module.c", "-O2", "-D_GNU_SOURCE")
    result = ucov("crosscheck", "--source", "step", "-m", program, "--",
                  "prlimit", "--stack=131072", program)
    assert result.stdout.startswith("same") and "differed" not in result.stderr


def test_stepping_shows_progress():
    screen, terminal = pty.openpty()
    ucov("crosscheck", "--source", "step", "--", build_bare("mixed.c", "-DROUNDS=1000"),
         stderr=terminal)
    shown = os.read(screen, 1 << 16).decode()
    os.close(screen)
    os.close(terminal)
    assert re.search(r"single-stepping: \d+ instructions, blocks seen \d+%", shown)


def test_racing_threads_never_differ():
    program = build("behaviours/stopped_by_exit.c", "-O2", "-static", "-pthread", "-D_GNU_SOURCE")
    result = ucov("crosscheck", "--json", "--source", "step", "--", program, status=None)
    found = json.loads(result.stdout)
    assert found["verdict"] != "differs" and found["blocks_in_both"] > 300


@pytest.mark.parametrize("habit, verdict", [("traps", "same"), ("flags", "same"),
                                            ("maps", "inconclusive"), ("timer", "inconclusive")])
def test_ucov_is_not_blamed_for_being_noticed(habit, verdict):
    program = build("hwtrace/notices.c", "-O1", "-D_GNU_SOURCE")
    run(program, habit)
    result = ucov("crosscheck", "--source", "step", "--engine", "detour", "--", program, habit,
                  status=STATUSES[verdict])
    assert result.stdout.startswith(verdict) and result.stderr == ""


@pytest.mark.large
def test_a_real_program_and_its_input():
    result = crosscheck("same", "--", private_copy("gzip"), input="some text " * 20)
    assert result["blocks_in_both"] > 300


@pytest.mark.parametrize("engine, mood", [("ptrace", "family"), ("detour", "addresses")])
def test_the_witness_gets_the_same_clock_random_bytes_and_addresses(engine, mood):
    program = build("validate/chance.c", "-pthread")
    result = ucov("crosscheck", "--source", "step", "--engine", engine, "--", program, mood)
    assert result.stdout.startswith("same") and "differed" not in result.stderr


def test_replay_can_be_turned_off():
    program = build("validate/chance.c", "-pthread")
    assert "differed" in ucov("crosscheck", "--source", "step", "--no-replay", "--", program,
                              "clocks").stderr


@pytest.mark.large
def test_lua_which_seeds_itself():
    result = crosscheck("same", "--source", "step", "--", private_copy("lua5.4"), "-e", "")
    assert result["blocks_in_both"] > 1000


@pytest.mark.parametrize("engine", ["bpf", "ptrace"], indirect=True)
def test_a_dropped_probe_is_reported_exactly(engine):
    program = build_bare("drops_probe.c")
    result = crosscheck("differs", "--source", "step", "--engine", engine, "--", program)
    assert findings(result) == {("only_witness", symbols(program)["victim"])}
    assert result["only_witness"][0]["function"] == "victim"


def test_what_the_analysis_lacks_is_reported_exactly():
    program = build_bare("hidden.s")
    names = symbols(program)
    assert findings(crosscheck("differs", "--source", "step", "--", program)) == {
        ("unknown_code", names["blob"] + 2), ("targets_inside_blocks", names["whole"] + 5)}
    text = ucov("crosscheck", "--source", "step", "--", program, status=1).stdout
    assert text.startswith("differs")
    assert f"hidden {names['whole'] + 5:#x}, 4 bytes, in whole" in text


def test_state_makes_it_inconclusive_until_setup_resets_it():
    program = build_bare("stateful.c")
    result = crosscheck("inconclusive", "--source", "step", "--", program, input="text")
    assert "--setup" in result["reasons"][0]
    crosscheck("same", "--source", "step", "--setup", "rm -f mark", "--", program, input="text")


def test_other_output_from_the_same_blocks_gets_a_warning():
    for setup, warns in ("echo 1 >text", False), ("echo 1 >>text", True):
        result = ucov("crosscheck", "--source", "step", "--setup", setup, "--",
                      build_bare("shows_text.c"))
        assert ("output or exit status differed" in result.stderr) == warns


def test_a_recording_against_a_perf_data():
    program = build_bare("stateful.c")
    first, second = true_path(program), true_path(program)
    ucov("record", "--", program)
    for name, path in (("first", first), ("second", second)):
        simple_file(program, PtEncoder().follow(path).finish()).save(name)
    assert crosscheck("same", "ucov.data", "second")["source"] == "pt"
    only_second = {step.address for step in second} - {step.address for step in first}
    found = findings(crosscheck("differs", "ucov.data", "first"))
    assert found and found <= {("only_probes", address) for address in only_second}

    encoder = PtEncoder().follow(first, 0, 3)
    encoder.overflow(first[-3].address)
    simple_file(program, encoder.follow(first, len(first) - 3).finish()).save()
    assert "overflowed" in crosscheck("inconclusive", "ucov.data", "perf.data")["reasons"][0]
    other = build_bare("hidden.s")
    simple_file(other, PtEncoder().follow(true_path(other)).finish()).save()
    assert "saw nothing of" in crosscheck("inconclusive", "ucov.data", "perf.data")["reasons"][0]


FAKE_PERF = f'exec {sys.executable} {Path(__file__).with_name("fake_perf.py")} "$@"'


@pytest.mark.parametrize("source", ["pt", "bts"])
def test_hardware_witnesses_come_from_perf_record(source, install_perf):
    install_perf(f'echo "$@" >words; {FAKE_PERF}')
    result = crosscheck("same", "--source", source, "--", build_bare("mixed.c"), "word")
    assert result["source"] == source
    assert f"-e intel_{source}/" in Path("words").read_text()


def test_the_real_perf_joins_an_unchanged_command_and_its_children(install_perf):
    """perf is given an event that every machine has, and its file is kept."""
    if run("perf", "record", "-e", "dummy:u", "true", status=None).returncode:
        pytest.skip("this user may not use perf")
    install_perf(f'{shutil.which("perf")} $(echo "$@" | sed "s|intel_pt/[^ ]*|dummy:u|; '
                 's|-m,64M||; s|-o [^ ]*|-o kept|")')
    script = "(env; date +%N; ls /proc/self/fd) >>seen; (sleep 0.2; exec uname) & echo end >>seen"
    ucov("crosscheck", "--source", "pt", "--", "sh", "-c", script, status=2)
    probed, witnessed, _ = Path("seen").read_text().split("end\n")
    assert probed == witnessed
    mapped = run(shutil.which("perf", path=os.defpath), "script", "-f", "-i", "kept",
                 "--show-mmap-events").stdout
    assert all(name in mapped for name in ("ld-linux", "libc.so", "/uname"))


def test_doctor_holds_every_kind_of_trace_against_the_probes(install_perf, monkeypatch):
    install_perf(FAKE_PERF)
    text = ucov("doctor", "--hardware").stdout
    assert len(re.findall(r"^same .*\n.* 0 counts differ", text, re.MULTILINE)) == 3
    assert os.uname().release in text and "stepping" in text
    monkeypatch.setenv("REPEATS", "2")  # the same blocks, with other counts
    assert ucov("doctor", "--hardware", status=1).stdout.count("\ndiffers ") == 3


def test_doctor_on_the_hardware_that_there_is():
    if not any(Path("/sys/bus/event_source/devices").glob("intel_[pb]t*")):
        assert ucov("doctor", "--hardware", status=2).stdout.count("does not offer it") == 3
    elif os.geteuid() != 0:
        pytest.skip("only root has trace buffers that are large enough")
    else:
        assert "\nsame " in ucov("doctor", "--hardware").stdout


def test_globs_change_nothing_in_the_loader():
    Path("empty.c").write_text("int main(void) { return 0; }")
    program = build(Path("empty.c").resolve())
    crosscheck("same", "--source", "step", "-m", "*", "--", program)


def test_perf_failing_is_explained(install_perf):
    install_perf("echo 'Cannot find PMU' >&2; exit 129")
    message = ucov("crosscheck", "--source", "pt", "--", build_bare("mixed.c"), status=2).stderr
    assert "Cannot find PMU" in message and "--source step" in message


@pytest.mark.parametrize("arguments, words", [
    ([], "give a command"), (["--"], "give a command"), (["one"], "give a command"),
    (["--setup", "true", "a", "b"], "for a command"), (["absent", "b"], "absent"),
    (["--", "./absent"], "cannot run ./absent"), (["--source", "x", "--", "true"], "--source")])
def test_bad_arguments(arguments, words):
    assert words in ucov("crosscheck", *arguments, status=2).stderr
