"""A private folder for each test, and the engines to run it on."""

import functools
import os
import signal
import tempfile
from pathlib import Path

import pytest

from actors import ACTORS, GROUP, USER
from harness import TARGET, UCOV, private_copy, ucov

# A shell starts background jobs with these ignored, which the programs under test would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGQUIT, signal.SIG_DFL)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(autouse=True)
def private_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    for name in ("DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID"):
        monkeypatch.delenv(name, raising=False)


@functools.cache
def bpf_refusal():
    if TARGET:  # The tests are run only to build their programs.
        return None
    result = ucov("record", "--engine", "bpf", "-o", os.devnull, "--", "true", status=None)
    return result.stderr.strip() if result.returncode else None


@pytest.fixture
def install_perf(monkeypatch):
    """No test machine has PT or BTS, so a script stands in for `perf record`."""
    def install(script):
        os.mkdir("bin")
        with open("bin/perf", "w") as file:
            file.write(f"#!/bin/sh\n{script}\n")
        os.chmod("bin/perf", 0o755)
        monkeypatch.setenv("PATH", f"{os.path.abspath('bin')}:{os.environ['PATH']}")
    return install


@pytest.fixture
def bpf():
    """For tests that need the BPF engine."""
    if bpf_refusal():
        pytest.skip(bpf_refusal())
    return "bpf"


@pytest.fixture(params=["bpf", "detour", "ptrace"])
def engine(request):
    return request.getfixturevalue("bpf") if request.param == "bpf" else request.param


@pytest.fixture
def home(monkeypatch):
    """Enters a folder of USER's, with a copy of ucov: pytest's folders and ours may be closed."""
    if os.geteuid():
        pytest.skip("no privilege to act as another user")
    with tempfile.TemporaryDirectory() as folder:
        os.chown(folder, USER, GROUP)
        os.chmod(folder, 0o755)
        monkeypatch.chdir(folder)
        monkeypatch.setenv("XDG_CACHE_HOME", f"{folder}/cache")
        private_copy(UCOV)
        yield Path(folder)


@pytest.fixture(params=ACTORS)
def actor(request, home):
    """Root or a plain user, with or without BPF."""
    if ACTORS[request.param].engine == "bpf":
        request.getfixturevalue("bpf")
    return ACTORS[request.param]
