"""Recording as an ordinary user, with two capabilities, under sudo and on stricter kernels."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from actors import AS_USER, GROUP, TWO_CAPABILITIES, USER
from elf_file import ElfFile
from fuzzer import write_inputs
from harness import BUILD, ROOT, export, private_copy, run, ucov
from live import Live, changed_code, counted_addresses, recording, wait_until
from recorder import (FAILED, MODES, check_recording, covered_functions, plugins, program, record,
                      stepped)

OWNER = 61003


@pytest.fixture
def sudo(home, monkeypatch):
    """What sudo leaves of its caller."""
    monkeypatch.setenv("SUDO_UID", str(USER))
    monkeypatch.setenv("SUDO_GID", str(GROUP))


def owner(path):
    return os.stat(path).st_uid, os.stat(path).st_gid


def check_fallback(result):
    (line,) = result.stderr.splitlines()
    assert "using ptrace: " in line and export()["engine"] == "ptrace"


def test_auto_takes_the_best_engine_that_works():
    best = "ptrace" if record("bpf", "hit", "--", "true", status=None).returncode else "bpf"
    assert best == os.environ.get("UCOV_EXPECTED_ENGINE", best)
    result = ucov("record", "--", program("record/version.c"))
    assert "work" in covered_functions()
    if best == "ptrace":
        check_fallback(result)
    else:
        assert (result.stderr, export()["engine"]) == ("", "bpf")


def check_tree_with_libraries(launcher, mode, *options):
    """A shell starts a program that forks, and one that loads a library that only a glob names."""
    modules = [program("behaviours/fork.c"), plugins()[0]]
    program("record/plugin_host.c")
    command = ["sh", "-c", "./fork; exec ./plugin_host 2 ./libfirst.so"]
    stepping = stepped(command, modules)
    result = run(*launcher, "./ucov", "record", "--mode", mode, *options, "-m", "./fork",
                 "-m", "libfirst*", "--", *command)
    assert result.stdout == stepping.result.stdout and owner("ucov.data") == (USER, GROUP)
    check_recording(stepping, modules, mode)
    return result


@pytest.mark.parametrize("mode", MODES)
def test_user_without_privilege_gets_ptrace_or_detours(mode, home):
    result = check_tree_with_libraries(AS_USER, mode)
    if mode == "hit" or os.uname().machine != "x86_64":
        check_fallback(result)
    else:
        assert (result.stderr, export()["engine"]) == ("", "detour")


def require_user_namespaces():
    if run(*AS_USER, "unshare", "--user", "true", status=None).returncode:
        pytest.skip("no privilege to make a user namespace")


@pytest.mark.parametrize("mode", MODES)
def test_bpf_needs_only_two_capabilities(mode, home, bpf):
    require_user_namespaces()
    check_tree_with_libraries(AS_USER + TWO_CAPABILITIES, mode, "--engine", bpf)


def test_capabilities_on_the_file_are_not_passed_on(home, engine):
    require_user_namespaces()
    run("setcap", "cap_bpf,cap_perfmon+ep", "ucov")
    check_tree_with_libraries(AS_USER, "count", "--engine", engine)
    result = run(*AS_USER, "./ucov", "record", "--engine", engine, "--", private_copy("grep"),
                 "-E", "^Cap(Prm|Eff|Amb)", "/proc/self/status")
    assert [int(word, 16) for word in result.stdout.split()[1::2]] == [0, 0, 0]


def test_capabilities_on_the_file_take_nothing_from_what_doctor_finds(home):
    def abilities():
        text = run(*AS_USER, "./ucov", "doctor", status=None).stdout
        return {line for line in text.splitlines() if line.startswith("yes")}

    before = abilities()
    run("setcap", "cap_bpf,cap_perfmon+ep", "ucov")
    assert before and before <= abilities()


def test_undumpable_target_of_a_user_is_let_go_and_reported(home):
    result = run(*AS_USER, "./ucov", "record", "--engine", "ptrace", "--",
                 program("supervision/situations.c"), "undumpable", status=FAILED)
    assert "undumpable" in result.stderr and "requirement" not in result.stderr
    assert not export()["complete"] and not export()["crashes"]


def test_user_cannot_attach_to_anothers_process(home):
    server = program("record/server.c")
    with Live(server) as target:
        (process,) = target.read()
        result = run(*AS_USER, "./ucov", "record", "-p", process, status=FAILED)
        assert str(process) in result.stderr and changed_code(process, server) == 0
        target.finish()


def test_demo_for_a_user_whom_bpf_is_denied():
    """The build is taken as it is, since it may have been made with other settings."""
    result = run(program("record/without_bpf.c"), "EPERM", shutil.which("make"), "-s", "-C", ROOT,
                 f"BUILD={BUILD}", "--old-file=all", "demo", env={**os.environ, "MAKEFLAGS": ""})
    assert "using ptrace" in result.stderr and len(result.stderr.splitlines()) == 1
    missed = result.stdout.split("never reached these lines:\n")[1].split("\n\n")[0]
    assert [line.split(None, 1)[1] for line in missed.splitlines()] == [
        'puts("no colour");', 'printf("unknown setting %s\\n", name);']
    assert "set_colour" in result.stdout and len(result.stdout.splitlines()) <= 21


def test_under_sudo_the_target_and_its_files_are_the_users(sudo, engine):
    server = program("record/server.c")
    with recording(engine, "trace", "--", server) as target:
        (process,) = target.read()
        target.ask("first")
        status = Path(f"/proc/{process}/status").read_text()
        assert "Uid:" + f"\t{USER}" * 4 in status and "Gid:" + f"\t{GROUP}" * 4 in status
        assert "Groups:\t \n" in status and "CapPrm:\t" + "0" * 16 in status
        assert owner(target.snapshot()) == owner("ucov.data.partial") == (USER, GROUP)
        target.finish()
    assert owner("ucov.data") == (USER, GROUP) and "first" in covered_functions()
    assert not Path("cache").exists(), "root would lock the user out of the cache"


def test_under_sudo_validate_runs_its_commands_as_the_user(sudo, engine):
    script = "id -u >>ids; read line </dev/stdin && echo $line >/dev/stdout && echo $line >result"
    words = ["validate", "--engine", engine, "--level", "set", "--setup", "id -u >>ids",
             private_copy("dash"), private_copy("dash", "copy"), "--", "-c", script]
    ucov(*words, input="text\n", status=None)
    assert set(Path("ids").read_text().split()) == {str(USER)}
    assert (Path("result").read_text(), owner("result")) == ("text\n", (USER, GROUP))
    Path("ids").unlink()
    ucov(words[0], "--keep-root", *words[1:], input="text\n", status=None)
    assert set(Path("ids").read_text().split()) == {"0"}


def test_under_sudo_crosscheck_runs_its_commands_as_the_user(sudo, engine):
    source = program("record/identity.c", "-static")
    ucov("crosscheck", "--engine", engine, "--source", "step", "--setup", "id -u >>ids", "--",
         source, input="")
    assert set(Path("ids").read_text().split()) == {str(USER)}


def test_under_sudo_perf_stays_root_and_its_command_does_not(sudo, install_perf):
    install_perf('id -u >ids; while [ "$1" != -p ]; do shift; done; stat -c %u /proc/$2 >>ids')
    ucov("crosscheck", "--source", "pt", "--", private_copy("id"), "-u", input="", status=2)
    assert Path("ids").read_text().split() == ["0", str(USER)]


def test_under_sudo_a_corpus_runs_as_the_user(sudo, bpf):
    write_inputs("in", {"a": b"id -u >>ids; touch $0.beside && echo written >>ids"})
    ucov("corpus", "--timeout", 999, "--minimize", "small", "in", "--", private_copy("dash"), "@@",
         umask=0o077)
    assert set(Path("ids").read_text().split()) == {str(USER), "written"}
    assert {owner(path) for path in ("ucov.data", "small", "small/a")} == {(USER, GROUP)}
    os.unlink("ucov.data")
    ucov("corpus", "--timeout", 999, "--keep-root", "in", "--", "./dash", "@@")
    assert "0" in Path("ids").read_text().split() and owner("ucov.data") == (0, 0)


def test_under_sudo_validate_substitutes_a_library(sudo, engine):
    library = plugins()[0]
    ucov("validate", "--engine", engine, library, private_copy(library, "other.so"), "--",
         program("record/plugin_host.c"), 1, library, umask=0o077)


def test_under_sudo_root_can_be_kept(sudo, engine):
    result = record(engine, "hit", "--keep-root", "--", program("record/identity.c"))
    assert result.stdout == "0 0 0\n" and owner("ucov.data") == (0, 0)


def test_root_neither_reads_nor_changes_the_users_cache(home, engine):
    """The user's entry for one program is replaced with the analysis of another."""
    binary = program("behaviours/fork.c")
    entries = []
    for path in binary, program("record/server.c"):
        run(*AS_USER, "./ucov", "record", "--", path, status=None)
        entries += set(Path("cache/ucov").iterdir()) - set(entries)
    entries[0].write_bytes(entries[1].read_bytes())
    before = {path: path.read_bytes() for path in Path("cache/ucov").iterdir()}
    record(engine, "count", "--", binary)
    assert {path: path.read_bytes() for path in Path("cache/ucov").iterdir()} == before
    check_recording(stepped(["./fork"], [binary]), [binary], "count")


@pytest.mark.parametrize("file_owner", [USER, OWNER])
def test_setuid_bit_is_never_lent(file_owner, sudo, engine):
    """The program runs as it would untraced. Above all, it does not become root."""
    binary = program("record/identity.c")
    os.chown(binary, file_owner, GROUP)
    binary.chmod(0o4755)
    untraced = run(*AS_USER, "sh", "-c", binary)
    assert record(engine, "hit", "--", binary).stdout == untraced.stdout
    assert "main" in covered_functions()


def test_closed_module_is_not_opened_to_the_target(sudo, engine):
    library = plugins()[0]
    library.chmod(stat.S_IRWXU)
    result = record(engine, "hit", "-m", library, "--", "sh", "-c",
                    f"head -c4 {library} || test -w {library} || echo closed")
    assert result.stdout == "closed\n"


@pytest.mark.parametrize("engine", ["bpf", "ptrace"], indirect=True)
def test_hit_mode_disarms(engine):
    """`make test-kernels` also runs this where writes through /proc/PID/mem are forbidden."""
    server = program("record/server.c")
    elf = ElfFile(server)
    with recording(engine, "hit", "--", server) as target:
        (process,) = target.read()
        first_mapping = Path(f"/proc/{process}/maps").read_text().partition("-")[0]
        start, *_, last = counted_addresses(server)
        # Code lies at the same offset in the file as in memory.
        original = elf.data[start:last + 16]

        def is_original():
            with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
                return original == os.pread(memory.fileno(), len(original),
                                            int(first_mapping, 16) + start)

        assert not is_original()
        wait_until(lambda: target.ask("count 5000") and is_original(), "the loop is disarmed")
        target.ask("count 5000000", "first")
        target.finish()
    assert {"counted", "first"} <= covered_functions() and export()["complete"]
