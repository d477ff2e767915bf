"""`ucov corpus`, judged by qemu."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import oracle
from fuzzer import driven, fuzzer, processes_in, write_inputs
from harness import UCOV, WATCHDOG_SECONDS, build, export, run, symbols, ucov
from live import growing_limits, wait_until
from recorder import check_certain

pytestmark = pytest.mark.large
DISLOCATOR = "/usr/lib/afl/libdislocator.so"


def moods():
    return build("fuzz/moods.c", "-O1", "-pthread", "-Wl,-z,now")


def corpus(*arguments, **options):
    """The default limit of a second is too short for a busy machine. A later --timeout counts."""
    return ucov("corpus", "--timeout", WATCHDOG_SECONDS, *arguments, **options)


def rows(output):
    return {Path(path).name: (int(adds), result) for adds, result, path
            in re.findall(r"^ *(\d+)  (exit \d+|hang|SIG\w+) +(.*)$", output, re.MULTILINE)}


def covered(recording):
    return {block["addr"] for block in export(recording)["modules"][0]["blocks"] if block["count"]}


@pytest.mark.parametrize("arguments", [["@@"], []], ids=["file", "standard input"])
def test_total_and_what_each_input_adds(arguments, engine):
    binary = moods()
    inputs = {"1": b"a", "2": b"b", "3": b"t\x01", "4/deep": b"e", "5": b"", ".hidden": b"r\x05"}
    write_inputs("in", inputs)
    table = rows(corpus("--engine", engine, "--jobs", 3, "in", "--", binary, *arguments).stdout)
    reached = set()
    module = export()["modules"][0]
    starts = {oracle.start_of(block) for block in module["blocks"]}
    for name in "1", "2", "3", "4/deep", "5":
        emulation = oracle.emulate(binary, *[f"in/{name}"] * len(arguments), status=None,
                                   input=inputs[name].decode())
        new = (emulation.reached[binary] - reached) & starts
        assert table.pop(Path(name).name) == (len(new), f"exit {emulation.result.returncode}")
        reached |= emulation.reached[binary]
    assert not table
    oracle.check_coverage(module, reached)
    check_certain(module, binary)


def test_crashes_hangs_and_slow_first_runs():
    write_inputs("in", {"crash\033": b"c", "hang": b"h", "long": b"R"})
    for seconds in growing_limits(1):
        table = rows(corpus("in", "--timeout", seconds, "--", moods(), "@@").stdout)
        if [name for name, row in table.items() if row[1] == "hang"] == ["hang"]:
            break
    assert {name: row[1] for name, row in table.items()} == {
        "crash\\x1b": "SIGSEGV", "hang": "hang", "long": "exit 0"}


def crashes(output):
    """For each group: its place, the functions of its stack, and its inputs."""
    return [(place, re.findall(r"#\d+ +(\S+)", body), re.findall(r"input  in/(.*)", body))
            for place, body in re.findall(r"^Crash \d+: (.*)\n((?:  .*\n)+)", output, re.MULTILINE)]


def test_crashes_are_grouped_by_their_stacks(engine):
    write_inputs("in", {"a": b"a", "d2": b"d.", "d9": b"d........", "s": b"s", "s2": b"s2"})
    binary = driven("faults.c", "-O0", "-g")
    deep, flat = crashes(corpus("--engine", engine, "in", "--", binary, "@@").stdout)
    assert deep[1][:5] == ["store", "descend", "descend", "fuzz_one", "main"]
    assert flat[1][:3] == ["store", "fuzz_one", "main"]
    assert (deep[2], flat[2]) == (["d2", "d9"], ["s", "s2"])
    seen = run("gdb", "-batch", "-ex", "run", "-ex", "info symbol $pc", "-ex", "info line *$pc",
               "--args", binary, "in/s").stdout
    address = symbols(binary)["store"] + int(re.search(r"store \+ (\d+)", seen)[1])
    line = re.search(r"Line (\d+)", seen)[1]
    assert deep[0] == flat[0] == f"SIGSEGV in store (faults+{address:#x}) at faults.c:{line}"


def test_a_call_through_a_bad_pointer_has_its_callers(engine):
    write_inputs("in", {"1": b"1", "2": b"2", "d": b"d"})
    groups = crashes(corpus("--engine", engine, "in", "--",
                            build("fuzz/bad_calls.c", "-O1")).stdout)
    assert [(place.split(" (")[0], stack[:3], inputs) for place, stack, inputs in groups] == [
        ("SIGSEGV in one", ["memory", "one", "main"], ["1"]),
        ("SIGSEGV in two", ["memory", "two", "main"], ["2", "d"])]


@pytest.mark.parametrize("flags, preload", [(["-fsanitize=address"], ""), ([], DISLOCATOR)],
                         ids=["sanitizer", "libdislocator"])
def test_a_heap_error_is_a_crash_at_its_place(flags, preload):
    write_inputs("in", {"a": b"a", "o": b"o"})
    output = corpus("--harness", "fuzz_one", "in", "--",
                    driven("faults.c", "-O0", *flags), "/dev/null",
                    env={**os.environ, "AFL_PRELOAD": preload}).stdout
    ((place, _, inputs),) = crashes(output)
    assert " in overflow (" in place and inputs == ["o"]


def test_a_campaigns_recording_is_added_to():
    def campaign(content):
        with fuzzer("--", "./moods", "input") as afl:
            afl.run(content)
        return covered("ucov.data")

    write_inputs("in", {"r": b"r\x05"})
    alone = corpus("-o", "alone", "in", "--", moods(), "@@")
    first = campaign(b"t1")
    joined = corpus("in", "--", "./moods", "@@")
    assert "added to it" in joined.stderr and joined.stdout == alone.stdout
    both = covered("ucov.data")
    assert first < both == first | covered("alone") > covered("alone")
    assert campaign(b"c") > both
    before = export()["modules"][0]
    corpus("in", "--", "true")
    assert before in export()["modules"] and len(export()["modules"]) == 2


def test_minimized_corpus_has_the_same_coverage():
    write_inputs("in", {f"t{bits}": bytes([ord("t"), bits]) for bits in range(32)})
    write_inputs("in", {"a": b"a", "big": b"a" * 99, "r": b"r\x05", "sub/r": b"e"})
    corpus("-o", "all", "--minimize", "few", "in", "--", moods(), "@@")
    corpus("-o", "some", "few", "--", "./moods", "@@")
    assert covered("all") == covered("some")
    assert len(os.listdir("few")) <= 5 and "big" not in os.listdir("few")
    assert "not an empty" in corpus("--minimize", "few", "in", "--", "./moods", status=2).stderr


def test_the_frontier_leads_with_the_branch_that_guards_most():
    write_inputs("in", {"a": b"a"})
    output = corpus("in", "--", moods(), "@@").stdout
    guards, _, target, function = output.split("FUNCTION\n")[1].splitlines()[0].split()
    blocks = export()["modules"][0]["blocks"]
    assert function == "handle_input"
    assert int(guards) > sum(block["function"] == "treasure" for block in blocks) > 10
    write_inputs("in", {"t": b"t"})
    corpus("-o", "opened", "in", "--", "./moods", "@@")
    assert target in covered("opened") - covered("ucov.data")


def test_each_input_is_a_plain_file_alone_in_its_folder():
    write_inputs("in", {"a": b"a", "b": b"b"})
    table = rows(corpus("in", "--", "xz", "-0", "@@").stdout)
    assert [row[1] for row in table.values()] == ["exit 0", "exit 0"]
    assert sorted(os.listdir("in")) == ["a", "b"]


def test_children_that_outlive_a_run_count_towards_it():
    write_inputs("in", {"a": b"sleep 0.2; ./moods in/b", "b": b"true", "c": b"sleep 999"})
    for seconds in growing_limits(1):
        table = rows(corpus("--timeout", seconds, "-m", moods(), "in", "--",
                            "sh", "-c", "sh $0 &", "@@").stdout)
        if table["a"][0]:
            break
    assert [adds > 0 for adds, _ in table.values()] == [True, False, False]
    wait_until(lambda: not processes_in(Path.cwd()), "the servers and orphans to end")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_children_end_with_ucov(number):
    write_inputs("in", {"s": b"s"})
    with subprocess.Popen([UCOV, "corpus", "--timeout", "300", "in", "--",
                           build("fuzz/lingering.c")]) as process:
        wait_until(Path("born").exists, "the child to start")
        process.send_signal(number)
    wait_until(lambda: not processes_in(Path.cwd()), "the child to end")


def test_a_module_that_never_runs_gets_a_warning_and_sigchld_may_be_ignored():
    write_inputs("in", {"a": b"a"})
    result = corpus("-m", moods(), "in", "--", "true",
                    preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert "no hit" in result.stderr


def test_only_the_fuzzers_readme_is_left_out():
    write_inputs("in", {"crashes/README.txt": b"Command line used to find this crash:\n\nafl-fuzz",
                        "README.txt": b"e"})
    output = corpus("in", "--", moods(), "@@").stdout
    assert "in/README.txt" in output and "crashes/README.txt" not in output
    assert "no input" in corpus("in/crashes", "--", "./moods", status=2).stderr


def test_refusals():
    os.mkdir("empty")
    assert "no input" in corpus("empty", "--", moods(), status=2).stderr
    assert "No such file" in corpus("missing", "--", "./moods", status=2).stderr
    assert "folder of inputs" in corpus("--", "./moods", status=2).stderr
