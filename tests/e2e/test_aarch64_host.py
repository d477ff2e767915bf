"""What only an AArch64 host can show. The arm64 machine of `make test-kernels` runs it."""

import os
import platform
import random
import re
import signal
import struct
from pathlib import Path

import pytest

import oracle
from actors import by_afl, by_corpus, verdict_of
from fuzzer import AFL_SETTINGS, driven, fuzzer, statistics, write_inputs
from harness import (BUILD, PROGRAMS, ROOT, TARGET, WATCHDOG_SECONDS, build, export, private_copy,
                     run, symbols, ucov)
from live import Live, attached, recording, thread_states, wait_until
from recorder import (FAILED, MODES, blocks_by_address, covered_functions, judge, program, record,
                      repeatable, stepped)
from test_afl_comparisons import LAYOUTS
from test_record_real import MOST_UNKNOWN, SETTINGS, WITH_SETTINGS, private_library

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


def test_auto_falls_back(bpf):
    ucov("record", "--mode", "count", "--", "true")
    assert export()["engine"] == bpf
    assert "no detours" in record("detour", "count", "--", "true", status=FAILED).stderr


def test_cmplog_is_refused(capfd):
    with pytest.raises(struct.error), fuzzer("--", "true", cmplog_size=min(LAYOUTS)):
        pass
    assert "CmpLog needs detours" in capfd.readouterr().err


@pytest.fixture
def sleeper():
    return program("aarch64/sleeps.c", "-mbranch-protection=bti")


def wait_for_state(process, state):
    wait_until(lambda: thread_states(process) == {state}, f"its state is {state}")


def end_of_sleep():
    """When, with its slack, the kernel will wake the process that sleeps longest."""
    timers = Path("/proc/timer_list").read_text()
    return max(map(int, re.findall(r"hrtimer_wakeup,.*\n # expires at \d+-(\d+)", timers)))


@pytest.mark.parametrize("is_stopped", [False, True], ids=["asleep", "stopped"])
@pytest.mark.parametrize("call", ["nanosleep", "futex"])
def test_joining_and_leaving_put_off_no_sleep(call, is_stopped, sleeper, engine):
    with Live(sleeper, call) as target:
        (process,) = target.read()
        wait_for_state(process, "S")
        before = end_of_sleep()
        if is_stopped:
            os.kill(process, signal.SIGSTOP)
            wait_for_state(process, "T")
        record(engine, "count", "-p", process, "--duration", 0.2)
        os.kill(process, signal.SIGCONT)
        wait_for_state(process, "S")
        assert end_of_sleep() == before
        os.kill(process, signal.SIGUSR1)
        assert target.wait() == ""


@pytest.mark.parametrize("call", ["nanosleep", "poll", "read"])
def test_a_handler_ends_a_call_that_ucov_has_acted_in(call, sleeper, engine):
    with Live(sleeper, call) as target:
        (process,) = target.read()
        wait_for_state(process, "S")
        os.kill(process, signal.SIGSTOP)
        wait_for_state(process, "T")
        os.kill(process, signal.SIGUSR1)
        record(engine, "count", "-p", process, "--duration", 0.01)
        os.kill(process, signal.SIGCONT)
        assert target.wait() == ""


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_a_call_that_was_jumped_over_is_not_covered(ending, engine):
    binary = program("aarch64/skips_call.c")
    spin, skipped = (symbols(binary)[name] for name in ("spin", "skipped"))
    with recording(engine, "hit", "--", binary) as target:
        (process,) = target.read()
        wait_until(lambda: "spin" in covered_functions(target.snapshot()), "it spins")
        os.kill(process, ending)
        target.process.wait()
    blocks = blocks_by_address(export()["modules"][0])
    assert (blocks[spin]["count"], blocks[skipped]["count"]) == (1, 0)


def test_code_stays_guarded(sleeper, engine):
    def is_guarded():
        text = Path(f"/proc/{process}/smaps").read_text()
        return "bt" in re.search(r"r-xp .*/sleeps\b(?s:.*?)VmFlags:(.*)", text)[1].split()

    with Live(sleeper, "read") as target:
        (process,) = target.read()
        with attached(engine, "hit", process, sleeper) as tracer:
            assert is_guarded()
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        assert is_guarded()


WITH_AND_WITHOUT_BPF = pytest.mark.parametrize("actor", ["root-bpf", "user-ptrace"], indirect=True)
WITH_LIBRARY = [f"-I{ROOT}/include", BUILD / "libucov.so.1",
                f"-Wl,-rpath,{BUILD},--allow-shlib-undefined"]


def test_a_program_traces_itself(bpf):
    subject = build("api/subject.c", "-shared", "-fPIC", "-ftls-model=initial-exec", "-Wl,-z,now",
                    name="libsubject.so")
    tracer = build("api/self.c", "-D_GNU_SOURCE", "-L.", "-lsubject", "-Wl,-rpath,$ORIGIN",
                   *WITH_LIBRARY)
    for scenario in "counts", "disarms", "follows_threads", "ignores_children", "saves":
        assert run(tracer, scenario).stderr == ""
    reached = oracle.emulate(tracer, "work").reached[subject]
    for name in "hit.data", "count.data":
        assert oracle.check_coverage(export(name)["modules"][0], reached) == 0


@WITH_AND_WITHOUT_BPF
def test_library_afl_and_corpus(actor):
    binary = program("behaviours/fork.c")
    recorder = build("api/recorder.c", *WITH_LIBRARY)
    command = [f"./{binary.name}"]
    stepping = stepped(command, [binary])
    for route in (by_afl, by_corpus,
                  lambda *_: actor.untraced(recorder, actor.choice, *command, status=None)):
        route(actor, command)
        result = export()
        assert (result["gaps"], result["engine"]) == ([], actor.engine)
        oracle.check_coverage(oracle.module_named(result, binary), stepping.reached(binary.name))
        os.unlink("ucov.data")


@pytest.mark.parametrize("link", ["-pie", "-no-pie", "-static"])
def test_runs_start_at_a_stripped_main(link, capfd):
    binary = build("fuzz/moods.c", "-O1", "-s", "-pthread", link)
    with fuzzer("--persistent", "main", "--", binary, "input") as afl:
        results = [afl.run(content) for content in (b"a", b"t\x15", b"c", b"f\x03", b"e", b"a")]
    assert [status for status, _ in results] == [0, 0, -signal.SIGSEGV, 0, 3, 0]
    assert results[0] == results[-1] != results[1] and "main" in covered_functions()
    assert "passes need detours" in capfd.readouterr().err


@WITH_AND_WITHOUT_BPF
@pytest.mark.parametrize("options", [[], ["--persistent", "main"], ["--harness", "fuzz_one"]],
                         ids=["fork", "persistent", "harness"])
def test_afl_fuzz_finds_a_crash(options, actor):
    binary = driven("faults.c", "-O1", "-s")
    write_inputs("in", {"seed": b"e.."})  # one bit from a crash
    actor.untraced("afl-fuzz", "-D", "-s", 1, "-t", 20000, "-E", 2000, "-i", "in", "-o", "out",
                   "--", "./ucov", "afl", *options, "--", binary, "@@",
                   env=os.environ | AFL_SETTINGS | {"AFL_BENCH_UNTIL_CRASH": "1"})
    assert statistics("out/default")["stability"] == "100.00%"
    run(binary, next(Path("out/default/crashes").glob("id*")), status=-signal.SIGSEGV)
    assert export()["engine"] == actor.engine and "fuzz_one" in covered_functions()


@WITH_AND_WITHOUT_BPF
def test_validate_and_crosscheck(actor):
    flags = ["-O2", "-Wl,--emit-relocs"]
    binary = build("finder/switches.c", *flags)
    bolted = build("finder/switches.c", *flags, compiler=str(PROGRAMS / "aarch64/bolt.sh"),
                   name="bolted")
    other = program("behaviours/unsafe_starts.c")
    assert verdict_of(actor, "validate", binary, bolted) == "same"
    assert verdict_of(actor, "crosscheck", "--source", "step", "--", other) == "same"


# Short runs, since the oracles are slow under emulation; and the library that does the work.
REAL_RUNS = {
    "gzip": (["-9", "-n", "-c", "text"], None),
    "xz": (["-1", "-T1", "-c", "text"], "liblzma"),
    "sqlite3": (["-init", os.devnull, ":memory:", ".mode box",
                 "create table t(a); insert into t values (1), ('b'); select * from t order by a"],
                "libsqlite3"),
}
LUA = "for word in ('a bc d'):gmatch('%a+') do print(('%5s'):format(word:upper()), #word / 2) end"


def check_real_run(command, output, reached):
    """`reached` has an oracle's addresses for each module."""
    selection = [word for path in reached for word in ("-m", path)]
    for engine, mode in [("bpf", "hit"), ("bpf", "count"), ("ptrace", "hit")]:
        result = record(engine, mode, *selection, "--", *WITH_SETTINGS, *command, **repeatable())
        exported = export()
        assert result.stdout == output and exported["complete"]
        for path, addresses in reached.items():
            module = oracle.module_named(exported, path)
            unknown = oracle.check_coverage(module, addresses)
            print(f"{path.name}, {engine}, {mode}: {len(module['blocks'])} blocks, "
                  f"{unknown:.3%} unknown")
            assert addresses and unknown <= MOST_UNKNOWN


@pytest.mark.parametrize("name", REAL_RUNS)
def test_debians_program_equals_qemu(name, bpf):
    arguments, library = REAL_RUNS[name]
    program("record/fixed_time.c", "-shared", "-fPIC")
    modules = [private_copy(name)]
    modules += [private_library(modules[0], library)] if library else []
    Path("text").write_text(" ".join(random.Random(1).choices(["ab", "cde", "f", "ghij"], k=200)))
    command, options = [f"./{name}", *arguments], repeatable()
    emulation = oracle.emulate(*command, **options | {"env": options["env"] | SETTINGS})
    check_real_run(command, emulation.result.stdout,
                   {path: emulation.reached[path] for path in modules})


def test_debians_lua_equals_single_stepping(bpf):
    """Lua hashes addresses, which qemu chooses otherwise."""
    program("record/fixed_time.c", "-shared", "-fPIC")
    lua = private_copy("lua5.4")
    command = ["./lua5.4", "-e", LUA]
    stepping = stepped([*WITH_SETTINGS, *command], [lua], timeout=5 * WATCHDOG_SECONDS,
                       **repeatable())
    check_real_run(command, stepping.result.stdout, {lua: stepping.reached(lua.name)})
