"""Choosing what to record: libraries, filters, and programs that other programs start."""

import os
from pathlib import Path

import pytest

import oracle
from elf_file import ElfFile
from harness import export, private_copy, run
from recorder import (MODES, covered_functions, enter_steady_folder,
                      judge, plugins, program, record, repeatable)

pytestmark = pytest.mark.parametrize("mode", MODES)

LOADER = "ld-linux-x86-64.so.2"


def linked_program():
    library = plugins()[0]
    return program("record/plugin_linked.c", library.name, "-Wl,-rpath,$ORIGIN"), library


@pytest.mark.parametrize("name", ["./libfirst.so", "libfirst.so", "libf*.so"])
def test_library_loaded_at_the_start(name, mode, engine):
    _, library = linked_program()
    judge(engine, mode, ["./plugin_linked"], [library], "-m", name)


def test_program_and_library_each_named_twice(mode, engine):
    modules = linked_program()
    judge(engine, mode, ["./plugin_linked"], modules,
          "-m", "plugin_*", "-m", "./plugin_linked", "-m", modules[1], "-m", "libfirst.*")


def test_library_behind_a_symbolic_link(mode, engine):
    _, library = linked_program()
    real = library.rename("libfirst.so.1.2").resolve()
    library.symlink_to(real.name)
    judge(engine, mode, ["./plugin_linked"], [real], "-m", "./libfirst.so")


@pytest.mark.parametrize("names", [["./libfirst.so", "./libsecond.so"], ["lib[fs]*[td].so"]],
                         ids=["paths", "glob"])
def test_libraries_loaded_unloaded_and_loaded_again(names, mode, engine):
    modules = [program("record/plugin_host.c"), *plugins()]
    options = [word for name in ["./plugin_host", *names] for word in ("-m", name)]
    judge(engine, mode, ["./plugin_host", 2, "./libfirst.so", "./libsecond.so"], modules, *options)


def test_glob_finds_a_library_in_a_folder_that_only_the_target_knows(mode, engine):
    program("record/plugin_host.c")
    os.mkdir("elsewhere")
    library = plugins()[0].rename("elsewhere/libfirst.so").resolve()
    command = ["sh", "-c", "LD_LIBRARY_PATH=$PWD/elsewhere ./plugin_host 1 libfirst.so"]
    judge(engine, mode, command, [library], "-m", "libfirst*")


def test_libc_and_the_loader(mode, engine):
    enter_steady_folder("libc")
    with open("/proc/self/maps") as mappings:
        mapped = {os.path.basename(line.split()[-1]): line.split()[-1] for line in mappings}
    modules = [private_copy(mapped[name]) for name in ("libc.so.6", LOADER)]
    modules.append(program("behaviours/control_flow.c", f"-Wl,-I./{LOADER},-rpath,."))
    judge(engine, mode, ["./control_flow"], modules,
          "-m", "./libc.so.6", "-m", f"./{LOADER}", "-m", "./control_flow", **repeatable())


def functions_in_state(recording, excluded):
    return {block["function"] for block in recording["modules"][0]["blocks"]
            if (block["state"] == "excluded") == excluded}


def test_function_filter(mode, engine):
    binary = program("behaviours/control_flow.c")
    recording = judge(engine, mode, ["./control_flow"], [binary],
                      "--function", "*work", "--function", "fibonacci", "--exclude", "other_*")
    assert functions_in_state(recording, excluded=False) == {"work", "fibonacci"}
    assert not functions_in_state(recording, excluded=True) & {"work", "fibonacci"}


def test_excluded_function_can_be_inspected_and_copied(mode, engine):
    binary = program("record/self_inspecting.c")
    recording = judge(engine, mode, ["./self_inspecting"], [binary], "--exclude", "inspected*")
    assert functions_in_state(recording, excluded=True) == {"inspected"}


def test_module_reached_through_a_shell(mode, engine):
    binary = program("behaviours/fork.c")
    judge(engine, mode, ["sh", "-c", "./fork; env -i ./fork; exit 5"], [binary], "-m", binary)


def test_module_reached_through_a_script(mode, engine):
    binary = program("record/version.c")
    Path("script").write_text("#!/bin/sh\n./version && exec ./version\n")
    Path("script").chmod(0o755)
    judge(engine, mode, ["./script"], [binary], "-m", binary)


@pytest.mark.large
@pytest.mark.parametrize("name", ["./libfirst.so", "libfirst*"])
def test_library_reached_through_make(name, mode, engine):
    _, library = linked_program()
    Path("Makefile").write_text("check:\n\t./plugin_linked\n\tcd / && $(CURDIR)/plugin_linked\n")
    environment = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    judge(engine, mode, ["make", "-s", "check"], [library], "-m", name, env=environment)


def test_glob_finds_a_program_that_a_shell_starts(mode, engine):
    binary = program("record/version.c")
    judge(engine, mode, ["sh", "-c", "./version; ./version"], [binary], "-m", "vers*n")


def test_module_without_any_hit_gets_a_warning(mode, engine):
    program("record/version.c")
    library = plugins()[0]
    result = record(engine, mode, "-m", "./version", "-m", library, "--", "./version")
    (warning,) = [line for line in result.stderr.splitlines() if "warning" in line]
    assert "libfirst.so" in warning
    assert {block["count"] for block in oracle.module_named(export(), library)["blocks"]} <= {
        0, None}


def test_glob_that_matches_nothing_is_reported(mode, engine):
    program("record/version.c")
    result = record(engine, mode, "-m", "./version", "-m", "libnone*", "--", "./version")
    assert "libnone*" in result.stderr and "work" in covered_functions()


def test_hard_link(mode, engine):
    binary = program("record/version.c")
    program("record/script.c")
    os.link("version", "other_name")
    judge(engine, mode, ["./script", "run", "./version", "run", "./other_name"], [binary],
          "-m", binary)


@pytest.mark.parametrize("name, command", [
    ("./libfirst.so", ["./plugin_host", 1, "./libfirst.so", "./linked.so"]),
    ("libfirst*", ["sh", "-c", "env -i ./plugin_host 1 ./libfirst.so"]),
], ids=["hard_link", "glob_with_emptied_environment"])
def test_library_that_is_hard_to_find(name, command, mode, engine):
    program("record/plugin_host.c")
    library = plugins()[0]
    os.link(library, "linked.so")
    judge(engine, mode, command, [library], "-m", name)


def test_relink_during_the_run(mode, engine):
    program("record/script.c")
    binary = program("record/version.c")
    expected = run(binary).stdout + run(program("record/version.c", "-DSECOND", name="new")).stdout
    result = record(engine, mode, "-m", binary, "--", "./script", "run", "./version", "remove",
                    "version", "rename", "new", "version", "run", "./version")
    assert result.stdout == expected and {"work", "other_work"} <= covered_functions()


def test_no_file_of_the_user_changes(mode, engine):
    binary, library = linked_program()

    def look():
        return [(ElfFile(path).data, path.stat().st_ino, path.stat().st_ctime_ns)
                for path in (binary, library)]

    before, names = look(), set(os.listdir())
    record(engine, mode, "-m", binary, "-m", "libfirst*", "--", binary)
    assert look() == before and set(os.listdir()) == names | {"ucov.data"}


def test_glob_that_matches_every_library_of_a_kind(mode, engine):
    _, library = linked_program()
    judge(engine, mode, ["./plugin_linked"], [library], "-m", "*[kt].so")


def test_glob_leaves_the_environment_alone(mode, engine):
    result = record(engine, mode, "-m", "libnone*", "-m", "env", "--", "env")
    assert result.stdout == run("env").stdout


def test_closed_streams_stay_closed_and_take_no_file_of_ours(mode, engine):
    binary = private_copy("true")
    script = "./true; ! [ -e /proc/self/fd/0 -o -e /proc/self/fd/1 -o -e /proc/self/fd/2 ]"
    record(engine, mode, "-m", binary, "-m", "cause-of-a-warning", "--", "sh", "-c", script,
           preexec_fn=lambda: os.closerange(0, 3))
    assert export()["complete"] and covered_functions()


def test_the_halt_after_the_start_up_code_is_not_in_doubt(mode, engine):
    record(engine, mode, "--", linked_program()[0])
    states = [block["state"] for block in export()["modules"][0]["blocks"]
              if block["function"] == "_start"]
    assert states == ["covered", "not_covered"]
