"""How `ucov validate` runs programs, what it compares, and what it says."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from fuzzer import CLOCK_NANOSLEEP, is_waiting_in
from harness import UCOV, build, private_copy, run, ucov
from live import growing_limits, wait_until
from recorder import program
from rewriting import disassemble, flip_first_branch, validate


def moods(*flags, name="moods"):
    return build("validate/moods.c", "-g", "-pthread", *flags, name=name)


def test_both_run_under_the_same_conditions(engine):
    original = moods()
    answer = validate("--engine", engine, original, private_copy(original, "a-much-longer-name"),
                      "--", "conditions")
    assert answer["verdict"] == "same"
    assert answer["endings"] == {"original": "exit status 0", "rewritten": "exit status 0"}


@pytest.mark.parametrize("function, thread, process",
                         [("in_thread", 1, 0), ("in_child", 4, 1), ("in_handler", 0, 0)])
def test_threads_processes_and_handlers(engine, function, thread, process):
    original = moods()
    answer = validate("--engine", engine, original, flip_first_branch(original, function), "--",
                      "spawn")
    divergence = answer["first_divergence"]
    assert (answer["verdict"], answer["outputs"], divergence["cause"]) == ("differs", [], "code")
    assert [divergence[key] for key in ("function", "thread", "process")] == [
        function, thread, process]


def test_threads_that_agree(engine):
    assert validate("--engine", engine, moods(), moods(name="copy"), "--", "spawn")["verdict"] == (
        "same")


def test_the_report_of_a_crash(engine):
    original = moods()
    faulty = flip_first_branch(original, "crash")
    load = next(one for one in disassemble(faulty).values()
                if one.function == "crash" and "(%rax)" in one.text)
    text = ucov("validate", "--engine", engine, original, faulty, "--", "crash", status=1).stdout
    for part in [
        r"^differs: the rewritten program crashes", r"rewritten +killed by SIGSEGV",
        r"First divergence: after 0x\w+ in crash at moods.c:\d+\n +\d+ \| if \(zero\)",
        r"original:\n(.*\n)+? +=> +\w+  je ", r"rewritten:\n(.*\n)+? +=> +\w+  jne ",
        r"original went to 0x", r"rewritten went to 0x", r"Last blocks in common",
        r"#0 .* in crash .*\n +#1 .* in main ", r"Crash: SIGSEGV came in 0x\w+ in crash",
        rf"=> +{load.address:x} ", r"Checked: \d+\.\d% of moods ran",
    ]:
        assert re.search(part, text), (part, text)


def test_a_hang(engine):
    original = moods()
    for seconds in growing_limits(2):
        answer = validate("--engine", engine, "--timeout", seconds, original,
                          flip_first_branch(original, "spin"), "--", "spin")
        if answer["verdict"] != "inconclusive":
            break
    assert (answer["verdict"], answer["endings"]["rewritten"]) == ("differs", "time limit")
    assert answer["first_divergence"]["function"] == "spin"
    assert answer["hang"]["function"] in ("spin", "usleep@plt")


def test_an_original_that_hangs_is_inconclusive():
    hanging = flip_first_branch(moods(), "spin")
    answer = validate("--timeout", 0.3, hanging, private_copy(hanging, "copy"), "--", "spin")
    assert answer["verdict"] == "inconclusive" and "--timeout" in answer["reason"]


def test_a_difference_is_confirmed_without_detours(engine):
    original = moods()
    for function, mood in [("status", "status"), ("in_thread", "spawn")]:
        answer = validate("--engine", engine, original, flip_first_branch(original, function), "--",
                          mood)
        assert answer["verdict"] == "differs"
        assert answer.get("confirmed") == (True if engine == "detour" else None)


def test_exit_status(bpf):
    original = moods()
    answer = validate(original, flip_first_branch(original, "status"), "--", "status")
    assert (answer["verdict"], answer["endings"]["rewritten"]) == ("differs", "exit status 3")


@pytest.mark.parametrize("level, verdict",
                         [("set", "same"), ("count", "differs"), ("order", "differs")])
def test_levels(bpf, level, verdict):
    answer = validate("--level", level, moods(), moods("-DROUNDS=4", name="other"), "--", "repeat")
    assert (answer["verdict"], answer["modules"][0]["edited"]) == (verdict, 1)
    if verdict == "differs":
        assert answer["first_divergence"]["function"] == "repeat"
    if level == "order":
        assert answer["first_divergence"]["cause"] != "code"


def test_a_block_that_only_one_ran_differs_at_the_level_of_sets(bpf):
    original = moods()
    answer = validate("--level", "set", original, flip_first_branch(original, "in_child"), "--",
                      "spawn")
    assert (answer["verdict"], answer["first_divergence"]["function"]) == ("differs", "in_child")


def test_state_is_not_blamed_and_setup_resets_it():
    programs = moods(), moods("-s", name="copy")
    answer = validate(*programs, "--", "remember")
    assert answer["verdict"] == "inconclusive" and "--setup" in answer["reason"]
    answer = validate("--setup", "rm -f state", *programs, "--", "remember")
    assert (answer["verdict"], answer["copies"]) == ("same", False)
    assert "status 7" in ucov("validate", "--setup", "exit 7", *programs, status=2).stderr


@pytest.mark.parametrize("level", ["set", "order"])
def test_ignored_functions(bpf, level):
    original = moods()
    words = ["--level", level, "--ignore", "remem*", "--ignore", "in_child", original]
    answer = validate(*words, moods(name="copy"), "--", "remember")
    assert answer["verdict"] == "same" and answer["modules"][0]["ignored"]
    for function, verdict in [("in_child", "same"), ("in_thread", "differs")]:
        faulty = flip_first_branch(original, function)
        assert validate(*words, faulty, "--", "spawn")["verdict"] == verdict


def test_a_path_that_depends_on_addresses_that_cannot_be_made_equal():
    if Path("/proc/sys/kernel/randomize_va_space").read_text().strip() != "2":
        pytest.skip("not applicable: the system does not randomise addresses")
    answer = validate(moods(), moods("-falign-functions=256", name="moved"), "--", "hash")
    assert answer["verdict"] == "same"
    assert [one["function"] for one in answer["modules"][0]["left_out"]] == ["hash_address"]


def test_a_program_that_reads_its_own_name_is_compared_under_one(engine, monkeypatch):
    original = moods()
    words = ["--engine", engine, original]
    assert validate(*words, moods(name="moods.new"), "--", "self")["verdict"] == "same"
    text = ucov("validate", *words, flip_first_branch(original, "crash"), "--", "self",
                status=1).stdout
    assert re.search(r"First divergence: after 0x\w+ in crash at (.*\n)+? +=> +\w+  jne ", text)
    monkeypatch.setenv("NEEDS_RESOURCE", "")
    Path("resource").touch()
    answer = validate(*words, moods("-s", name="moods.new"), "--", "self")
    assert answer["verdict"] == "inconclusive" and "name or folder" in answer["reason"]


def test_the_fallback_is_told_once():
    result = run(program("record/without_bpf.c"), "EPERM", UCOV, "validate", "--level", "set",
                 moods(), moods(name="copy"), "--", "repeat")
    (line,) = result.stderr.splitlines()
    assert "using ptrace" in line


def test_named_files(bpf):
    original, other = moods(), moods("-DROUNDS=4", name="other")
    assert validate(original, other, "--", "write")["verdict"] == "same"
    assert validate("--file", "result", original, other, "--", "write")["outputs"] == [
        {"name": "result", "offset": 6, "line": 2, "original": "3\n", "rewritten": "4\n"}]
    silent = flip_first_branch(original, "write_file")
    (output,) = validate("--file", "result", original, silent, "--", "write")["outputs"]
    assert output["rewritten"] is None and Path("result").exists()
    assert "did not write result" in ucov("validate", "--setup", "echo >result", "--file", "result",
                                          silent, silent, "--", "write").stderr
    assert "did not write typo" in ucov("validate", "--level", "set", "--file", "typo", original,
                                        other, "--", "write").stderr


@pytest.mark.parametrize("arguments", [["echo"], ["echo", "@@"]], ids=["stdin", "named"])
def test_a_folder_of_inputs(bpf, arguments):
    Path("inputs/b").mkdir(parents=True)
    for name, text in {"a": "", "b/\x1b": "x!", "c": "x"}.items():
        Path("inputs", name).write_text(text)
    words = ["--inputs", "inputs", moods(), moods("-DROUNDS=4", name="other"), "--", *arguments]
    answer = validate(*words)
    assert [one["verdict"] for one in answer["inputs"]] == ["same", "differs", "same"]
    assert (answer["verdict"], answer["input"]) == ("differs", "inputs/b/\x1b")


def test_inputs_share_the_cores_unless_they_share_files():
    """Each run notes how many are under way, for long enough to meet another."""
    Path("inputs").mkdir()
    for name in "abc":
        Path("inputs", name).touch()
    script = "touch busy.${0#*/}; sleep $STAY; ls | grep -c busy >>seen; rm busy.${0#*/}"
    words = ["--level", "set", "--inputs", "inputs", private_copy("dash"), "dash", "--", "-c",
             script, "@@"]
    for setup, most in [([], "2"), (["--setup", "true"], "1")]:
        for seconds in growing_limits(0.2):
            answer = validate(*setup, *words,
                              env={**os.environ, "UCOV_THREADS": "2", "STAY": str(seconds)})
            assert [one["verdict"] for one in answer["inputs"]] == ["same"] * 3
            if max(Path("seen").read_text().split()) >= most:
                break
        assert max(Path("seen").read_text().split()) == most
        Path("seen").unlink()


def test_a_closed_standard_input_is_an_empty_one():
    assert validate(moods(), moods(name="copy"), "--", "echo",
                    preexec_fn=lambda: os.close(0))["verdict"] == "same"


def test_standard_input_is_replayed(bpf):
    programs = moods(), moods("-DROUNDS=4", name="other")
    assert validate(*programs, "--", "echo", input="x" * 100)["verdict"] == "same"
    assert validate(*programs, "--", "echo", input="x!")["verdict"] == "differs"


def test_recordings_outlive_their_programs(bpf):
    original = moods()
    faulty = flip_first_branch(original, "in_child")
    for name, path, mode, mood in [("first", original, "trace", "spawn"),
                                   ("faulty", faulty, "trace", "spawn"),
                                   ("counts", original, "count", "spawn"),
                                   ("astray", original, "trace", "repeat")]:
        ucov("record", "--mode", mode, "-o", f"{name}.data", "--", path, mood)
    original.unlink()
    faulty.unlink()
    assert validate("first.data", "faulty.data")["first_divergence"]["function"] == "in_child"
    assert "file is gone" in ucov("validate", "first.data", "faulty.data", status=1).stdout
    answer = validate("first.data", "counts.data")
    assert (answer["verdict"], answer["level"]) == ("same", "count")
    assert "--mode trace" in ucov("validate", "--level", "order", "first.data", "counts.data",
                                  status=2).stderr
    for repeat, verdict in [("first.data", "differs"), ("astray.data", "inconclusive")]:
        assert validate("--repeat", repeat, "first.data", "faulty.data")["verdict"] == verdict


def test_code_mapped_over_the_probed_code_is_never_same(engine):
    original = build("validate/overlay.c", "-D_GNU_SOURCE")
    run(original)
    answer = validate("--engine", engine, original, flip_first_branch(original, "overlaid"))
    assert answer["verdict"] == "inconclusive"
    assert any("not what ran" in gap for gap in answer["gaps"])


def test_nothing_is_left_behind_when_interrupted(bpf, tmp_path):
    (tmp_path / "scratch").mkdir()
    original = moods()
    hanging = Path(flip_first_branch(original, "spin")).resolve()
    with subprocess.Popen(
        [UCOV, "validate", hanging, original, "--", "spin"], stdin=subprocess.DEVNULL,
        start_new_session=True, env={**os.environ, "TMPDIR": str(tmp_path / "scratch")},
    ) as process:
        wait_until(lambda: is_waiting_in(CLOCK_NANOSLEEP, hanging) or process.poll() is not None,
                   "the first run hangs")
        os.killpg(process.pid, signal.SIGTERM)
        assert process.wait() == -signal.SIGTERM
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.parametrize("words, message", [
    (["moods"], "give the original file and the rewritten one"),
    (["moods", "moods", "input.txt"], "arguments go after --"),
    (["moods", "missing"], "cannot read missing"),
    (["moods", "text"], "moods is a program but text is not"),
    (["text", "text"], "text"),
    (["--inputs", "missing", "moods", "moods"], "cannot read the folder missing"),
    (["--level", "all", "moods", "moods"], "set, count, order"),
    (["--setup", "true", "text", "text"], "recordings are not run"),
])
def test_bad_requests(words, message):
    moods()
    Path("text").write_text("neither\n")
    result = ucov("validate", *words, status=2)
    assert message in result.stderr and not result.stdout
