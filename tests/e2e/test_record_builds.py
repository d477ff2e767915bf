"""Modules that are built, replaced or deleted during the run, or that come by an unusual way."""

import os
import resource
import shutil
import struct
from pathlib import Path

import pytest

import oracle
from harness import PROGRAMS, export, private_copy, run
from recorder import FAILED, covered_functions, plugins, program, stepped

LOADER = "/lib64/ld-linux-x86-64.so.2"


def module_names():
    return sorted(os.path.relpath(module["path"]) for module in export()["modules"])


def check_exact(binary, command):
    reached = stepped(command, [binary]).reached(binary.name)
    oracle.check_coverage(export()["modules"][0], reached)


def test_folder_takes_what_is_built_meanwhile_and_nothing_else(actor):
    plugins()
    program("record/plugin_host.c")
    script = ("mkdir -p build/deep && cp plugin_host build && cp libfirst.so libsecond.so"
              " build/deep && build/plugin_host 1 build/deep/libfirst.so ./libsecond.so"
              " && rm -r build")
    actor.ucov("record", "-m", "build/", "--", "sh", "-c", script)
    assert module_names() == ["build/deep/libfirst.so", "build/plugin_host"]
    assert {"main", "plugin_run"} <= covered_functions()


@pytest.mark.parametrize("name", ["build", "build/", ".", "./build/version"])
def test_ways_to_name_what_does_not_exist_yet(name, actor):
    program("record/version.c")
    result = actor.ucov("record", "-m", name, "--", "sh", "-c",
                        "mkdir build; cp version build; build/version")
    assert module_names() == ["build/version"] and "warning" not in result.stderr


def test_what_never_ran_is_named(actor):
    os.mkdir("empty")
    library = plugins()[0]
    result = actor.ucov("record", "-m", "empty/", "-m", "./never.so", "-m", library, "--", "true")
    warnings = [line for line in result.stderr.splitlines() if "warning" in line]
    assert [sum(name in line for line in warnings)
            for name in ("empty/", "never.so", "libfirst.so")] == [1, 1, 1]


@pytest.mark.parametrize("change", ["rm app; cp new app", "cp new next; mv next app", "cp new app"],
                         ids=["relinked", "renamed_over", "overwritten"])
def test_each_build_is_a_module_but_none_that_never_ran(change, actor):
    program("record/version.c", name="old")
    program("record/version.c", "-DSECOND", name="new")
    actor.untraced("cp", "old", "app")
    script = f"./app; {change}; ./app; rm app; cp old app; ./app"
    result = actor.ucov("record", "-m", "./app", "--", "sh", "-c", script)
    assert result.stdout == "".join(run(f"./{name}").stdout for name in ("old", "new", "old"))
    assert module_names() == ["app", "app"] and {"work", "other_work"} <= covered_functions()
    actor.ucov("record", "-m", "./app", "--", "sh", "-c", f"{change}; ./app")
    assert module_names() == ["app"] and "other_work" in covered_functions()


def test_hard_link_made_during_the_run(actor):
    actor.untraced("cp", program("record/version.c", name="source"), "version")
    actor.ucov("record", "-m", "./version", "--", "sh", "-c", "ln version link; rm version; ./link")
    assert module_names() == ["version"] and "work" in covered_functions()


@pytest.mark.parametrize("name, function", [("version", "main"), ("libfirst.so", "plugin_run")])
def test_memfd(name, function, actor):
    program("record/version.c")
    plugins()
    actor.ucov("record", "-m", "memfd:*", "--", program("supervision/loads.c"), "memfd", name)
    assert function in covered_functions()


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_musl(flags, actor):
    binary = program("behaviours/fork.c", *flags, compiler="musl-gcc")
    actor.ucov("record", "--", binary)
    check_exact(binary, ["./fork"])


def test_library_that_musl_loads(actor):
    library = program("record/plugin.c", "-shared", "-fPIC", "-DFIRST", compiler="musl-gcc",
                      name="libfirst.so")
    host = program("record/plugin_host.c", compiler="musl-gcc")
    actor.ucov("record", "-m", "libfirst*", "--", host, 1, library)
    assert {"constructor", "plugin_run"} <= covered_functions()


@pytest.mark.parametrize("mode", ["hit", "count"])
def test_code_in_a_writable_segment(mode, actor):
    binary = program("behaviours/fork.c")
    data = bytearray(binary.read_bytes())
    (table,), (count,) = struct.unpack_from("<Q", data, 32), struct.unpack_from("<H", data, 56)
    for header in range(table, table + 56 * count, 56):
        if struct.unpack_from("<II", data, header) == (1, 5):
            data[header + 4] = 7
    binary.write_bytes(data)
    actor.ucov("record", "--mode", mode, "--", binary)
    check_exact(binary, ["./fork"])


@pytest.mark.parametrize("name", ["./fork", "for*"])
def test_program_started_through_the_loader(name, actor):
    binary = program("behaviours/fork.c")
    actor.ucov("record", "-m", name, "--", LOADER, binary)
    check_exact(binary, ["./fork"])


@pytest.mark.parametrize("actor", ["root-bpf", "root-ptrace"], indirect=True)
def test_library_loaded_after_a_chroot_as_another_user(actor):
    os.mkdir("jail", 0o755)
    plugins()[0].rename("jail/libfirst.so")
    actor.ucov("record", "-m", "libfirst*", "--", program("supervision/loads.c"), "jail",
               "/libfirst.so")
    assert export()["engine"] == actor.engine and "plugin_run" in covered_functions()


def test_code_mapped_over_a_module_is_a_gap(actor):
    binary = program("validate/overlay.c")
    result = actor.ucov("record", "--", binary, status=FAILED)
    assert "mapped other code over it" in result.stderr
    assert {block["state"] for block in export()["modules"][0]["blocks"]
            if block["function"] == "overlaid"} == {"unknown"}


@pytest.mark.large
@pytest.mark.parametrize("actor, mode", [("root-bpf", "hit"), ("user-ptrace", "count")],
                         indirect=["actor"])
def test_six_hundred_modules_under_the_usual_limit(mode, actor):
    library = plugins()[0]
    for number in range(600):
        shutil.copy(library, f"lib{number}.so")
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    result = actor.ucov(
        "record", "--mode", mode, "-m", "lib[0-9]*", "--", "sh", "-c", 'ulimit -Sn; exec "$@"',
        "sh", program("supervision/loads.c"), "many", 600,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard)))
    recording = export()
    assert result.stdout == "1024\n" and recording["engine"] == (
        "detour" if mode != "hit" and actor.choice == "auto" else actor.engine)
    assert sum(any(block["function"] == "plugin_run" and block["count"] for block in m["blocks"])
               for m in recording["modules"]) == 600


def write_script(path, text):
    Path(path).write_text(f"#!/bin/sh\n{text}\n")
    Path(path).chmod(0o755)


def test_script_stands_for_the_programs_below_it_and_here(actor):
    for folder in "tools", "tools/.libs", "here", "elsewhere":
        os.mkdir(folder)
        program("record/version.c", name=f"{folder}/version")
    os.chown("here", 61001, 61002)
    write_script("tools/wrapper", "../tools/.libs/version; ./version; ../elsewhere/version; ls")
    actor.untraced("../ucov", "record", "--engine", actor.choice, "--", "../tools/wrapper",
                   cwd="here")
    os.rename("here/ucov.data", "ucov.data")
    assert module_names() == ["here/version", "tools/.libs/version"]


def test_script_that_runs_nothing_of_its_own_gets_a_warning(actor):
    write_script("wrapper", "ls")
    assert "-m" in actor.ucov("record", "--", "./wrapper").stderr


def test_one_line_names_the_programs_that_a_runner_ran(actor):
    os.makedirs("build/tests")
    program("record/version.c", name="build/one")
    program("record/version.c", name="build/tests/two")
    result = actor.ucov("record", "--", "sh", "-c", "build/one; ls; build/tests/two; build/one")
    (line,) = [line for line in result.stderr.splitlines() if "-m" in line]
    assert "build/one, build/tests/two." in line and line.endswith("-m build/")


def quiet(text):
    """Without the times that test runners print."""
    return [line for line in text.splitlines() if not any(
        word in line for word in ("finished in", " sec", "\tok ", "ok  \t"))]


# The command, the modules, the file to edit, and functions that must be covered.
PROJECTS = {
    "cmake": (["sh", "-c", "cmake -S . -B build >/dev/null && cmake --build build >/dev/null"
               " && ctest --test-dir build"], "build/", "twice.c", {"twice", "main"}),
    "libtool": (["sh", "-c", "make -s check | grep '^#'"], "./", "twice.c", {"twice", "main"}),
    "cargo": (["cargo", "test", "-q", "--offline"], "target/ rust_out", "src/lib.rs",
              {"twice"}),
    "go": (["go", "test", "-count=1", "."], "*.test", "twice.go", {"twice.Twice"}),
}


@pytest.mark.large
@pytest.mark.parametrize("actor", ["root-bpf", "user-ptrace"], indirect=True)
@pytest.mark.parametrize("kind", PROJECTS)
def test_project_from_clean_and_after_an_edit(kind, actor):
    command, module, edited, functions = PROJECTS[kind]
    modules = [f"--module={word}" for word in module.split()]
    shutil.copytree(PROGRAMS / "projects" / kind, "project")
    run("chown", "-R", "61001:61002" if actor.launcher else "0:0", "project")
    environment = {"PATH": "/usr/bin:/bin", "HOME": os.getcwd(), "CGO_ENABLED": "0",
                   "GOFLAGS": "-gcflags=-l -buildvcs=false",
                   "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    options = {"cwd": "project", "env": environment}
    if kind == "libtool":
        actor.untraced("sh", "-c", "autoreconf -i && ./configure", **options)
    private_copy("./ucov", "project/ucov")
    outputs = []
    for _ in "clean", "edited":
        outputs.append(quiet(actor.ucov("record", *modules, "--", *command, **options).stdout))
        covered = covered_functions("project/ucov.data")
        assert all(any(name in function for function in covered) for name in functions), covered
        assert kind != "cargo" or any("rust_out" in function for function in covered), "doctests"
        with open(f"project/{edited}", "a") as file:
            file.write("\n/* edited */\n")
    assert outputs == 2 * [quiet(actor.untraced(*command, **options).stdout)]
