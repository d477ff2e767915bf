"""`ucov afl`, on the bare protocol and under AFL++'s own tools."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

import oracle
from fuzzer import AFL_SETTINGS, fuzzer, processes_in, statistics, write_inputs
from harness import ROOT, UCOV, build, export, run, symbols, ucov
from live import children_of, wait_until
from recorder import check_certain, covered_functions

pytestmark = [pytest.mark.usefixtures("bpf"), pytest.mark.large]
EXAMPLE = ROOT / "examples" / "afl-stripped"
NOTHING_NEW = {0: 1}


@pytest.fixture(autouse=True)
def afl_settings(monkeypatch):
    for name, value in AFL_SETTINGS.items():
        monkeypatch.setenv(name, value)


def moods(*flags):
    return build("fuzz/moods.c", "-O1", "-pthread", "-Wl,-z,now", *flags)


@pytest.mark.parametrize("flags", [[], ["-static", "-s"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("arguments", [["input"], []], ids=["file", "standard input"])
def test_only_new_and_crashing_inputs_get_a_full_map(flags, arguments):
    command = ["--", moods(*flags), *arguments]
    with fuzzer("--full", *command, on_standard_input=not arguments) as full:
        truth = {content: full.run(content) for content in (b"a", b"b", b"t1", b"c")}
    assert truth[b"a"] == truth[b"b"] and truth[b"c"][0] == -signal.SIGSEGV
    with fuzzer(*command, on_standard_input=not arguments) as afl:
        assert afl.keep(b"a") == truth[b"a"][1]
        assert afl.run(b"b") == (0, NOTHING_NEW)
        assert afl.keep(b"t1") == truth[b"t1"][1] != truth[b"a"][1]
        assert afl.run(b"c") == afl.run(b"c") == truth[b"c"]
        assert afl.run(b"a") == truth[b"a"]
        assert afl.run(b"e")[0] == 3


def test_coverage_that_the_fuzzer_ignored_is_offered_again():
    with fuzzer("--", moods(), "input") as afl:
        afl.keep(b"a")
        ignored = afl.run(b"t1")
        assert afl.run(b"b")[1] == NOTHING_NEW != ignored[1]
        assert afl.run(b"t1 again") == ignored


def test_known_blocks_have_no_breakpoint_in_the_quick_server():
    binary = moods("-no-pie")
    with fuzzer("--", binary, "input") as afl:
        afl.keep(b"R")
        (worker,) = children_of(afl.process.pid)
        starts = []
        for server in sorted(children_of(worker)):
            with open(f"/proc/{server}/mem", "rb", buffering=0) as memory:
                starts.append([os.pread(memory.fileno(), 1, symbols(binary)[name]) == b"\xcc"
                               for name in ("repeat", "treasure")])
        assert sorted(starts) == [[False, True], [True, True]]


def test_a_hang_is_killed_and_the_next_input_runs():
    with fuzzer("--", moods(), "input") as afl:
        afl.keep(b"a")
        status, hang_map = afl.run(b"h", seconds=0.3)
        assert status == -signal.SIGKILL and hang_map != NOTHING_NEW
        assert afl.run(b"b") == (0, NOTHING_NEW)


def test_the_campaign_is_recorded_as_qemu_sees_it():
    binary, reached = moods(), set()
    with fuzzer("--", binary, "input") as afl:
        for content in b"a", b"t\x15", b"r\x07", b"e":
            afl.keep(content)
            reached |= oracle.emulate(binary, "input", status=None).reached[binary]
    oracle.check_coverage(export()["modules"][0], reached)
    check_certain(export()["modules"][0], binary)


def test_counts_tell_loops_apart():
    with fuzzer("--counts", "--start", "handle_input", "--", moods(), "input") as afl:
        few, many = afl.keep(b"r\x09"), afl.keep(b"r\x5a")
    assert few.keys() == many.keys() and {3, 6} <= set(few.values())
    assert {30, 60} <= set(many.values())
    assert "repeat" in covered_functions()


@pytest.mark.parametrize("by_address", [False, True])
def test_a_later_start_runs_the_start_up_once(by_address, monkeypatch):
    monkeypatch.setenv("START_LOG", "starts")
    binary = moods()
    start = hex(symbols(binary)["handle_input"]) if by_address else "handle_input"
    with fuzzer("--start", start, "--", binary, "input") as afl:
        plain, looping = afl.keep(b"a"), afl.keep(b"r\x09")
    assert Path("starts").read_text() == "s"
    assert len(looping) > len(plain) + 2, "the loop also ran during start-up"
    assert "main" in covered_functions()


@pytest.mark.parametrize("module", ["./libways.so", "libway*"])
def test_a_library_gives_the_feedback(module):
    library = build("fuzz/library.c", "-shared", "-fPIC", "-Wl,-soname,libways.so",
                    name="libways.so")
    binary = moods("-DWITH_LIBRARY", library, "-Wl,-rpath,$ORIGIN")
    with fuzzer("-m", module, "--", binary, "input") as afl:
        afl.keep(b"la")
        assert afl.run(b"t1")[1] == NOTHING_NEW != afl.run(b"lx")[1]
    assert [Path(module["path"]).name for module in export()["modules"]] == ["libways.so"]


@pytest.mark.parametrize("options, words", [
    (["--start", "nowhere"], "--start nowhere"),
    (["--start", "treasure"], "ended, with status 0, before"),
    (["--start", "handle_input"], "threads"),
    (["-m", "libnone*"], "matches no file"),
])
def test_refusals(options, words, monkeypatch):
    monkeypatch.setenv("THREAD", "1")
    assert words in ucov("afl", *options, "--", moods(), status=2).stderr


def test_showmap_cmin_and_tmin():
    target = ["--", UCOV, "afl", "--full", "--", moods(), "@@"]
    write_inputs("in", {"a": b"r\x05", "b": b"r\x05b", "t": b"t\x01 and a long tail"})
    run("afl-showmap", "-t", 5000, "-i", "in", "-o", "maps", *target)
    run("afl-showmap", "-t", 20000, "-o", "single", *target[:-1], "in/t")
    maps = {name: Path("maps", name).read_text() for name in "abt"}
    assert maps["a"] == maps["b"] != maps["t"] == Path("single").read_text()
    run("afl-cmin", "-t", 20000, "-i", "in", "-o", "few", *target,
        env={**os.environ, "AFL_ALLOW_TMP": "1"})
    assert sorted(os.listdir("few")) == ["a", "t"]
    run("afl-tmin", "-t", 5000, "-i", "in/t", "-o", "least", *target)
    assert Path("least").read_bytes() == b"t\x01"
    assert not Path("ucov.data").exists()


def test_the_example_finds_what_blind_fuzzing_does_not():
    output = run(EXAMPLE / "run.sh", env={**os.environ, "UCOV": str(UCOV)}, timeout=600).stdout
    guided = statistics("out/default")
    assert "crash: unlock" in output and float(guided["stability"].rstrip("%")) >= 95
    run("afl-fuzz", "-n", "-D", "-s", 1, "-E", guided["execs_done"], "-i", "in",
        "-o", "blind", "--", "./lock", "@@")
    assert not list(Path("blind").glob("**/crashes/id*"))


def test_parallel_instances_resume_and_leave_nothing_when_killed(tmp_path):
    write_inputs("in", {"seed": b"aa", "other": b"t\x00"})
    target = ["--", UCOV, "afl", "--", moods(), "@@"]

    def start(*options):
        return subprocess.Popen(["afl-fuzz", "-t", "200", "-o", "out", *options, *target],
                                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    pair = [start("-i", "in", "-E", "1500", role, name)
            for role, name in (("-M", "main"), ("-S", "second"))]
    assert [instance.wait(300) for instance in pair] == [0, 0]
    wait_until(lambda: not processes_in(tmp_path), "the instances to end")
    assert "treasure" in covered_functions()
    before = int(statistics("out/main")["corpus_count"])

    os.unlink("ucov.data")
    os.unlink("out/main/fuzzer_stats")
    resumed = start("-i", "-", "-M", "main")
    wait_until(Path("out/main/fuzzer_stats").exists, "the resumed instance to fuzz")
    resumed.kill()
    resumed.wait()
    wait_until(lambda: not processes_in(tmp_path), "the killed fuzzer's servers to end")
    assert len(list(Path("out/main/queue").glob("id*"))) >= before > 2
    assert "treasure" in covered_functions()


def test_the_second_run_of_a_slow_target_is_no_timeout(monkeypatch):
    monkeypatch.setenv("SLOW", "1")
    with fuzzer("--", moods(), "input") as afl:
        afl.keep(b"a")
        status, blocks = afl.run(b"t1", seconds=0.3)
        assert status == 0 and len(blocks) > 1 and not afl.timed_out
