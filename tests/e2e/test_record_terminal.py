"""Job control: an interactive bash treats a recorded command as it does the bare one."""

import fcntl
import os
import re
import select
import termios
from pathlib import Path

import pytest

from harness import UCOV, WATCHDOG_SECONDS
from live import Live, recording, thread_states, wait_until


class Terminal:
    def __init__(self, keyboard):
        self.keyboard, self.unread = keyboard, ""

    def type(self, keys, expected):
        """Gives the match of `expected`. Its `before` is what was shown until then."""
        os.write(self.keyboard, keys.encode())
        while not (match := re.search(rf"(?s)(?P<before>.*?){expected}", self.unread)):
            assert select.select([self.keyboard], [], [], WATCHDOG_SECONDS)[0], self.unread
            self.unread += os.read(self.keyboard, 4096).decode()
        self.unread = self.unread[match.end():]
        return match


@pytest.fixture(params=["untraced", "recorded"])
def shell(request, engine):
    """In its commands, $R starts a recording or is empty."""
    keyboard, terminal = os.openpty()

    def take_terminal():
        fcntl.ioctl(terminal, termios.TIOCSCTTY, 0)
        for stream in range(3):
            os.dup2(terminal, stream)

    prefix = f"{UCOV} record --engine {engine} --" if request.param == "recorded" else ""
    with (open(keyboard), open(terminal),
          Live("bash", "--norc", "--noediting", preexec_fn=take_terminal,
               env=os.environ | {"R": prefix, "PS1": "prompt>", "HISTFILE": ""})):
        screen = Terminal(keyboard)
        screen.type("", "prompt>")
        yield screen


def start(shell, script):
    return int(shell.type(f"$R sh -c '{script}'\n", r"is (?P<pid>\d+)\r")["pid"])


def test_ctrl_z_and_fg(shell):
    process = start(shell, "echo is $$; read line; echo got $line")
    assert "Stopped" in shell.type("\x1a", "prompt>")["before"]
    assert thread_states(process) <= {"T", "t"}
    shell.type("fg\nword\n", "got word.*prompt>")


def test_command_that_stops_itself(shell):
    start(shell, "echo is $$; kill -STOP $$; exit 7")
    assert "Stopped" in shell.type("", "prompt>")["before"]
    shell.type("fg; echo status $?\n", "status 7")


def test_command_that_another_process_continues(shell):
    process = start(shell, "echo is $$; kill -STOP $$; exit 7")
    shell.type("", "Stopped.*prompt>")
    shell.type(f"kill -CONT {process}; while kill -0 {process}; do sleep 0.01; done\n", "prompt>")
    wait_until(lambda: "Stopped" not in shell.type("jobs\n", "prompt>")["before"], "the job ends")


def test_ctrl_z_that_the_command_ignores(shell):
    start(shell, 'trap "" TSTP; echo is $$; read line; echo got $line')
    shell.type("\x1a", r"\^Z")
    assert "Stopped" not in shell.type("word\n", "got word.*prompt>")[0]


def test_ctrl_c_ends_a_loop(shell):
    shell.type("for n in 1 2; do $R sh -c 'echo is $$; exec cat'; echo turn$n; done\n", r"is \d+")
    assert "turn" not in shell.type("\x03", "prompt>")["before"]


def test_pipe_ends_when_the_command_closes_it(engine):
    with recording(engine, "hit", "--", "sh", "-c", "exec >&-; read line; exit 0") as target:
        assert select.select([target.output], [], [], WATCHDOG_SECONDS)[0]
        assert target.output.read() == b"" and not Path("ucov.data").exists()
        target.finish()
