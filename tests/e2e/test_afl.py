"""`ucov afl`, on the bare protocol and under AFL++'s own tools."""

import mmap
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path

import pytest

import oracle
from actors import AS_USER
from fuzzer import (AFL_SETTINGS, MAP_SIZE, PAUSE, WATCHDOG_MILLISECONDS, driven, fuzzer,
                    is_waiting_in, processes_in, statistics, write_inputs)
from harness import PROGRAMS, ROOT, UCOV, WATCHDOG_SECONDS, build, export, run, symbols, ucov
from live import children_of, tracer_of, wait_until
from recorder import check_certain, covered_functions, program, stepped

pytestmark = pytest.mark.large
EXAMPLE = ROOT / "examples" / "afl-stripped"
BEHAVIOURS = sorted({path.name for path in (PROGRAMS / "behaviours").iterdir()}
                    - {"outliving_child.c"})
MOODS = b"a", b"t\x15", b"r\x09", b"r\xff", b"c", b"f\x03", b"e"
NO_LIMIT = "-t", str(WATCHDOG_MILLISECONDS)


@pytest.fixture(autouse=True)
def afl_settings(monkeypatch):
    for name, value in AFL_SETTINGS.items():
        monkeypatch.setenv(name, value)


def moods(*flags):
    return build("fuzz/moods.c", "-O1", "-pthread", "-Wl,-z,now", *flags)


def server_of(afl):
    (worker,) = children_of(afl.process.pid)
    return min(pid for pid, name in children_of(worker).items() if name == "moods")


@pytest.mark.parametrize("arguments", [["input"], []], ids=["file", "standard input"])
def test_a_full_map_has_the_blocks_that_qemu_sees(arguments):
    binary, reached = moods(), set()
    with fuzzer("--full", "--", binary, *arguments, on_standard_input=not arguments) as afl:
        results = {content: afl.run(content) for content in (b"a", b"t\x15", b"b", b"e")}
    module = export()["modules"][0]
    for content, (status, blocks) in results.items():
        Path("input").write_bytes(content)
        truth = oracle.emulate(binary, "input", status=status).reached[binary]
        expected = {index + 1: 1 for index, block in enumerate(module["blocks"])
                    if oracle.start_of(block) in truth}
        assert not arguments or blocks == {0: 1, **expected}
        reached |= truth
    assert results[b"a"] == results[b"b"] != results[b"t\x15"]
    if arguments:
        oracle.check_coverage(module, reached)
    check_certain(module, binary)


def test_the_map_counts_as_a_stepper_does_and_tells_edges_apart():
    binary = moods()
    with fuzzer("--", binary, "input") as afl:
        counts = afl.run(b"r\xc8")[1]
        assert not tracer_of(server_of(afl))
    steps = oracle.single_step([binary, "input"], [binary]).threads[0]
    truth = {min(count, 128) for count in Counter(steps).values()}
    assert {34 + 67, 128} <= set(counts.values()) <= truth | {1}

    # Without the treasure, a run takes an edge that goes past it, and no block of its own.
    for option, has_more in ("--counts", True), ("--full", False):
        with fuzzer(option, "--", build("fuzz/moods.c", "-O0"), "input") as afl:
            assert bool(afl.run(b"a")[1].keys() - afl.run(b"t")[1].keys()) == has_more


@pytest.mark.parametrize("options", [[], ["--full"], ["--start", "handle_input"]], ids=" ".join)
def test_every_engine_gives_the_same_maps(options, bpf):
    results = []
    for engine in "auto", "bpf", "ptrace":
        with fuzzer("--engine", engine, *options, "--", moods(), "input") as afl:
            results.append([afl.run(content) for content in MOODS])
        assert export()["engine"] == engine.replace("auto", "detour")
        os.unlink("ucov.data")
    assert [status for status, _ in results[0]] == [0, 0, 0, 0, -signal.SIGSEGV, 0, 3]
    assert results[0] == results[1] == results[2]


@pytest.mark.parametrize("compiler, flags", [("gcc", ["-static"]), ("musl-gcc", []),
                                             ("musl-gcc", ["-static"]), ("gcc", ["-no-pie"])])
@pytest.mark.parametrize("option", ["--start", "--persistent"])
def test_main_is_found_and_each_c_library_knows_its_thread(option, compiler, flags):
    binary = build("fuzz/moods.c", "-O1", "-s", "-pthread", *flags, compiler=compiler)
    with fuzzer(option, "main", "--", binary, "input") as afl:
        results = [afl.run(content) for content in (*MOODS, b"a")]
    assert [status for status, _ in results] == [0, 0, 0, 0, -signal.SIGSEGV, 0, 3, 0]
    assert results[0] == results[-1] and "main" in covered_functions()


@pytest.mark.parametrize("source", BEHAVIOURS)
def test_behaviour_under_a_direct_server(source):
    binary = program(f"behaviours/{source}")
    stepping = stepped([f"./{binary.name}"], [binary])
    for options in [], ["--persistent", "main"]:
        with fuzzer(*options, "--", f"./{binary.name}") as afl:
            (status,) = {afl.run(b"")[0] for _ in range(2)}
        assert (status if status >= 0 else 128 - status) == stepping.result.returncode
        oracle.check_coverage(export()["modules"][0], stepping.reached(binary.name))
        os.unlink("ucov.data")


@pytest.mark.parametrize("options", [[], ["--persistent", "main"], ["--engine", "ptrace"]],
                         ids=" ".join)
@pytest.mark.parametrize("kill_signal", [signal.SIGKILL, signal.SIGTERM])
def test_any_signal_ends_a_hang(options, kill_signal):
    binary = moods()
    with fuzzer(*options, "--", binary, "input") as afl:
        before = afl.run(b"a")
        status, blocks = afl.run(b"h", lambda: is_waiting_in(PAUSE, binary), kill_signal)
        assert status == -signal.SIGKILL and blocks.keys() - before[1].keys()
        assert afl.run(b"a") == before


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_children_end_with_a_hang_or_with_the_campaign(engine, tmp_path):
    with fuzzer("--engine", engine, "--", build("fuzz/lingering.c"), on_standard_input=True) as afl:
        afl.run(b"o")
        wait_until(Path("born").exists, "the child to start")
        os.unlink("born")
        before = len(processes_in(tmp_path))
        assert afl.run(b"s", hangs_when=Path("born").exists)[0] == -signal.SIGKILL
        afl.run(b"a")
        wait_until(lambda: len(processes_in(tmp_path)) == before, "the hang's child alone to end")
    wait_until(lambda: not processes_in(tmp_path), "the other child to end")


def test_children_of_runs_that_log_comparisons_end_with_the_campaign(tmp_path):
    with fuzzer("--", build("fuzz/lingering.c"), on_standard_input=True,
                cmplog_size=67633152) as afl:
        afl.run(b"o")
        wait_until(Path("born").exists, "the child to start")
    wait_until(lambda: not processes_in(tmp_path), "the child to end")


@pytest.mark.parametrize("arguments", [["input"], [Path(".cur_input")], []],
                         ids=["file", "shared memory to a file", "shared memory to standard input"])
def test_passes_do_not_affect_each_other(arguments, capfd):
    words = [word.absolute() if isinstance(word, Path) else word for word in arguments]
    with fuzzer("--persistent", "main", "--", build("fuzz/untidy.c", "-O1", "-s"), *words,
                on_standard_input=not words) as afl:
        results = [afl.run(bytes([wish])) for wish in b"aeaadaca"]
        assert afl.shares_inputs == (arguments != ["input"])
    assert [status for status, _ in results] == [0, 3, 0, 0, 0, 0, -signal.SIGABRT, 0]
    assert results[0] == results[2] == results[3] == results[5] == results[7]
    assert list(Counter(Path("log").read_text().split()).values()) == [4, 1, 1]
    assert "a process of their own" in capfd.readouterr().err


@pytest.mark.parametrize("wish, words", [(b"t", "started a thread"), (b"p", "started a process"),
                                         (b"s", "took SIGBUS")])
def test_what_slows_a_run_is_named(wish, words, capfd):
    with fuzzer("--persistent", "main", "--", build("fuzz/obstacles.c", "-pthread"),
                on_standard_input=True) as afl:
        afl.run(wish)
    assert f"a run {words}" in capfd.readouterr().err


def test_a_pass_of_another_function_ends_when_it_returns():
    with fuzzer("--persistent", "handle_input", "--", moods(), "input") as afl:
        first, other, again = (afl.run(content) for content in (b"e", b"t1", b"e"))
        assert first == again != other and first[0] == 0
        (passes,) = children_of(server_of(afl))
        afl.run(b"a")
        assert list(children_of(server_of(afl))) == [passes]


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_a_harness_gets_each_input(engine):
    with fuzzer("--engine", engine, "--harness", "fuzz_one", "--", driven("faults.c", "-O1", "-s"),
                "/dev/null") as afl:
        results = [afl.run(content) for content in (b"a", b"o", b"d..", b"a", b"s")]
    assert [status for status, _ in results] == [0, 0, -signal.SIGSEGV, 0, -signal.SIGSEGV]
    assert results[0] == results[3] != results[1]


def test_a_crash_that_a_fresh_process_does_not_repeat_is_told_apart(capfd):
    with fuzzer("--harness", "fuzz_one", "--", driven("faults.c", "-O1"), "/dev/null") as afl:
        assert afl.run(b"r")[0] == 0
        assert afl.run(b"r") == (-signal.SIGUSR1, {0: 1})
    assert "SIGSEGV, which a fresh process does not repeat" in capfd.readouterr().err


@pytest.mark.parametrize("sanitizer, wish", [("address", b"o"), ("leak", b"l")])
def test_a_sanitizer_report_is_a_crash(sanitizer, wish):
    binary = driven("faults.c", "-O0", f"-fsanitize={sanitizer}", compiler="clang")
    with fuzzer("--", binary, "input", LSAN_OPTIONS="symbolize=0") as afl:
        assert [afl.run(content)[0] for content in (b"a", wish)] == [0, -signal.SIGABRT]


def test_afl_preload_reaches_only_the_target():
    library = build("fuzz/preloaded.c", "-shared", "-fPIC")
    ucov("afl", "--", moods(), env={**os.environ, "AFL_PRELOAD": library, "LD_PRELOAD": library})
    assert Path("loaded").read_text() == "moods\n"


@pytest.mark.parametrize("engine", ["auto", "ptrace"])
def test_the_death_of_the_server_is_told(engine, capfd):
    with fuzzer("--engine", engine, "--", moods(), "input", status=2) as afl:
        afl.run(b"t")
        os.kill(server_of(afl), signal.SIGKILL)
        afl.process.wait(WATCHDOG_SECONDS)
    assert "fork server" in capfd.readouterr().err and "treasure" in covered_functions()


def test_a_start_up_that_hangs_ends_with_the_fuzzer(tmp_path, monkeypatch):
    monkeypatch.delenv("AFL_FORKSRV_INIT_TMOUT")
    write_inputs("in", {"a": b"a"})
    Path("hangs").write_text("h")
    run("afl-fuzz", "-t", 100, "-i", "in", "-o", "out", "--", UCOV, "afl", "--start", "treasure",
        "--", moods(), "hangs", status=1)
    wait_until(lambda: not processes_in(tmp_path), "the target to end")


def test_a_plain_user_in_a_container_needs_no_namespace(home):
    confined, binary = [*AS_USER, build("fuzz/confined.c")], moods()
    write_inputs("in", {"a": b"a", "t": b"t1"})
    os.mkdir("scratch")
    os.chmod("scratch", 0o777)
    result = run(*confined, "afl-fuzz", *NO_LIMIT, "-E", 1, "-i", "in", "-o", "out", "--",
                 "./ucov", "afl", "--persistent", "main", "--", binary, "@@")
    assert "ucov:" not in result.stderr and export()["engine"] == "detour"
    run(*confined, "./ucov", "corpus", "--timeout", WATCHDOG_SECONDS, "-o", "corpus.data", "in",
        "--", binary, "@@", env={**os.environ, "TMPDIR": "scratch"})
    assert "treasure" in covered_functions() & covered_functions("corpus.data")
    assert not os.listdir("scratch") and export("corpus.data")["engine"] == "detour"


def test_messages_reach_the_fuzzers_log(home):
    write_inputs("in", {"a": b"a"})
    words = "--harness nosuch is no function"
    campaign = ["afl-fuzz", "-i", "in", "-o", "out", "--", "./ucov", "afl", "--harness", "nosuch",
                "--", moods()]
    with open("log", "w") as log:
        run(*AS_USER, *campaign, stdout=log, stderr=log, status=1)
    assert words in Path("log").read_text()
    assert words in run(*AS_USER, *campaign, status=1).stderr, "the pipe is root's"
    assert not Path("out/default/ucov.log").exists()
    run(*AS_USER, build("fuzz/confined.c"), *campaign, status=1)
    assert words in Path("out/default/ucov.log").read_text()


def test_shared_memory_is_checked_and_may_have_a_name():
    for name, words in ("12x", "neither the id"), ("/no such", "No such file"):
        assert words in ucov("afl", "--", moods(), env={"__AFL_SHM_ID": name}, status=2).stderr
    path = Path(f"/dev/shm/ucov-test-{os.getpid()}")
    try:
        path.write_bytes(bytes(MAP_SIZE))
        with fuzzer("--", moods(), "input") as afl:
            expected = afl.run(b"t1")[1]
        with fuzzer("--", moods(), "input", **{"__AFL_SHM_ID": f"/{path.name}"}) as afl:
            afl.run(b"t1")
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as named:
            assert {index: value for index, value in enumerate(named[:4096]) if value} == expected
    finally:
        path.unlink()


@pytest.mark.parametrize("options", [[], ["--persistent", "main"], ["--engine", "ptrace"]],
                         ids=" ".join)
def test_the_recording_is_up_to_date_and_never_shrinks(options):
    ucov("record", "--", moods(), input="c", status=None)
    with fuzzer(*options, "--", "./moods", "input") as afl:
        afl.run(b"t1"), afl.run(b"t1")
        first = {block["addr"] for block in export()["modules"][0]["blocks"] if block["count"]}
        assert "treasure" in covered_functions() and "raise@plt" not in covered_functions()
        afl.run(b"c")
        assert "raise@plt" in covered_functions()
    with fuzzer(*options, "--", "./moods", "input") as afl:
        afl.run(b"e")
    assert first < {block["addr"] for block in export()["modules"][0]["blocks"] if block["count"]}


@pytest.mark.parametrize("by_address", [False, True])
def test_a_later_start_runs_the_start_up_once(by_address, monkeypatch):
    monkeypatch.setenv("START_LOG", "starts")
    binary = moods()
    start = hex(symbols(binary)["handle_input"]) if by_address else "handle_input"
    with fuzzer("--start", start, "--", binary, "input") as afl:
        plain, looping = afl.run(b"a")[1], afl.run(b"r\x09")[1]
    assert Path("starts").read_text() == "s"
    assert len(looping) > len(plain) + 2, "the loop also ran during start-up"
    assert "main" in covered_functions()


@pytest.mark.parametrize("module", ["./libways.so", "libway*"])
def test_a_library_gives_the_feedback(module):
    library = build("fuzz/library.c", "-shared", "-fPIC", "-Wl,-soname,libways.so",
                    name="libways.so")
    binary = moods("-DWITH_LIBRARY", library, "-Wl,-rpath,$ORIGIN")
    with fuzzer("-m", module, "--", binary, "input") as afl:
        assert afl.run(b"t1")[1] == afl.run(b"a")[1] != afl.run(b"la")[1] != afl.run(b"lx")[1]
    assert [Path(module["path"]).name for module in export()["modules"]] == ["libways.so"]


@pytest.mark.parametrize("options, words", [
    (["--start", "nowhere"], "--start nowhere"),
    (["--start", "treasure"], "ended, with status 0, before"),
    (["--start", "handle_input"], "threads"),
    (["--harness", "main"], "not the start of a function"),
    (["--start", "main", "--persistent", "main"], "only one"),
    (["-m", "libnone*"], "matches no file"),
])
def test_refusals(options, words, monkeypatch):
    monkeypatch.setenv("THREAD", "1")
    assert words in ucov("afl", *options, "--", moods(), status=2).stderr


def test_showmap_cmin_and_tmin():
    target = ["--", UCOV, "afl", "--", moods(), "@@"]
    write_inputs("in", {"a": b"r\x05", "b": b"r\x05b", "t": b"t\x01 and a long tail"})
    run("afl-showmap", *NO_LIMIT, "-i", "in", "-o", "maps", *target)
    run("afl-showmap", *NO_LIMIT, "-o", "single", *target[:-1], "in/t")
    maps = {name: Path("maps", name).read_text() for name in "abt"}
    assert maps["a"] == maps["b"] != maps["t"] == Path("single").read_text()
    run("afl-cmin", *NO_LIMIT, "-i", "in", "-o", "few", *target,
        env={**os.environ, "AFL_ALLOW_TMP": "1"})
    assert sorted(os.listdir("few")) == ["a", "t"]
    run("afl-tmin", *NO_LIMIT, "-i", "in/t", "-o", "least", *target)
    assert Path("least").read_bytes() == b"t\x01"
    assert not Path("ucov.data").exists()


def test_the_example_finds_the_crash():
    output = run(EXAMPLE / "run.sh", env={**os.environ, "UCOV": str(UCOV)},
                 timeout=5 * WATCHDOG_SECONDS).stdout
    guided = statistics("out/default")
    assert "crash: unlock" in output and float(guided["stability"].rstrip("%")) >= 95
    assert "Crash 1: SIGABRT in " in output and int(guided["execs_done"]) < 20000


def test_parallel_instances_resume_and_leave_nothing_when_killed(tmp_path):
    write_inputs("in", {"seed": b"aa", "other": b"t\x00"})
    never_hangs = build("fuzz/moods.c", "-O1", "-pthread", "-Dpause=getpid")
    target = ["--", UCOV, "afl", "--", never_hangs, "@@"]

    def start(*options):
        return subprocess.Popen(["afl-fuzz", *NO_LIMIT, "-o", "out", *options, *target],
                                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    pair = [start("-i", "in", "-E", "1500", role, name)
            for role, name in (("-M", "main"), ("-S", "second"))]
    assert [instance.wait(3 * WATCHDOG_SECONDS) for instance in pair] == [0, 0]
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
