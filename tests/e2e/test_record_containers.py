"""Overlay file systems and pid namespaces, around the target and around ucov."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import UCOV, export, run
from live import Live, attached, changed_code, check_counted, children_of, recording
from recorder import (MODES, check_recording, covered_functions, private_mounts, program, record,
                      stepped, system_call)

pytestmark = pytest.mark.parametrize("mode", MODES)


@pytest.fixture
def container():
    binary = program("record/container.c")
    if run(binary, "/", program("record/version.c"), status=None).returncode:
        pytest.skip("no privilege to create namespaces")
    return binary


@contextlib.contextmanager
def overlay(lower):
    """Mounts the folder `merged`. Its upper layer is a tmpfs, which any host allows."""
    with private_mounts():
        os.mkdir("layers")
        system_call("mount", "tmpfs", "layers", "tmpfs", 0, None)
        for folder in "layers/upper", "layers/work", "merged":
            os.mkdir(folder)
        system_call("mount", "overlay", "merged", "overlay", 0,
                    f"lowerdir={lower},upperdir=layers/upper,workdir=layers/work")
        yield


@pytest.mark.parametrize("layer", ["lower", "merged"])
def test_program_on_an_overlay(layer, container, mode, engine):
    stepping = stepped(["./fork"], [program("behaviours/fork.c")])
    os.mkdir("lower")
    if layer == "lower":
        program("behaviours/fork.c", name="lower/fork")
    with overlay("lower"):
        os.chdir("merged")
        if layer == "merged":
            program("behaviours/fork.c")
        assert record(engine, mode, "--", "./fork").stdout == stepping.result.stdout
        check_recording(stepping, [Path("fork")], mode)


def test_bystander_that_shares_the_lower_layer(container, mode, engine):
    os.mkdir("lower")
    server = program("record/server.c", name="lower/server")
    with overlay("lower"), recording(engine, mode, "--", "merged/server") as target:
        target.read()
        with Live(server) as bystander:
            assert changed_code(bystander.read()[0], server) == 0
            bystander.ask("second")
        target.ask("first")
        target.finish()
    assert covered_functions() & {"first", "second"} == {"first"}


@pytest.mark.parametrize("name", ["fork", "threads", "fault_middle"])
def test_ucov_inside_a_pid_namespace(name, container, mode, engine):
    binary = program(f"behaviours/{name}.c")
    stepping = stepped([f"./{name}"], [binary])
    run(container, "/", UCOV, "record", "--engine", engine, "--mode", mode, "--", binary,
        status=stepping.result.returncode)
    check_recording(stepping, [binary], mode)


def test_target_inside_a_pid_namespace(container, mode, engine):
    server = program("record/server.c")
    with recording(engine, mode, "-m", server, "--", container, "/", server) as target:
        assert target.read() == [1]
        counts = target.ask("fork", "thread", "count 200")
        target.finish()
    assert {"in_child", "in_thread"} <= covered_functions() and export()["complete"]
    check_counted(export(), server, counts)


def test_attach_to_a_process_in_a_container(container, mode, engine):
    """Its program is /server, which means nothing outside."""
    os.mkdir("image")
    server = program("record/server.c", "-static", name="image/server")
    with Live(container, "image", "/server") as target:
        assert target.read() == [1]
        (process,) = children_of(target.process.pid)
        with attached(engine, mode, process, server) as tracer:
            counts = target.ask("second", "worker", "count 200")
            tracer.process.send_signal(signal.SIGINT)
            tracer.wait()
        target.ask("first", "fork", "count 3")
        assert target.finish() == ""
    assert covered_functions() & {"first", "second", "in_worker"} == {"second", "in_worker"}
    check_counted(export(), server, counts)
