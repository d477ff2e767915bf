"""Runs a shell script in the arm64 machine, where the cross-built ucov is on PATH.

The script starts in an empty folder, in memory. $HERE names its own folder on the host, and /host
all of the host's files; both are read-only. The machine has no compiler and no network.
"""

import argparse
import re
import shlex
import sys
from pathlib import Path

import machine

LAUNCHERS = {"root": "", "user": "setpriv --reuid=1000 --regid=1000 --clear-groups"}
SECONDS = 3600


def job(script: Path, users: list[str]) -> str:
    here, build = (shlex.quote(f"/host{path}") for path in (script.parent, machine.ARM_BUILD))
    lines = [f"install -m 755 {build}/ucov /usr/bin/ && install {build}/libucov.so.1 /usr/lib/",
             f"install -m 644 {here}/{shlex.quote(script.name)} /script",
             f"export HERE={here} PATH=/usr/sbin:/usr/bin:/sbin:/bin; status=0"]
    for user in users:
        lines += [f"echo '== as {user}'", f"export HOME=/scratch/{user}",
                  f'(cd / && {LAUNCHERS[user]} mkdir "$HOME") && cd "$HOME" &&'
                  f" {LAUNCHERS[user]} bash /script || status=$?"]
    return "\n".join([*lines, 'exit "$status"\n'])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--as", dest="users", action="append", choices=LAUNCHERS,
                        help="the default is one run as each")
    parser.add_argument("script", type=Path)
    options = parser.parse_args()
    if not options.script.is_file():
        parser.error(f"{options.script} is no file. Name a shell script: SCRIPT=FILE")
    kernel, log = machine.fetch("linux-image-6.12-arm64"), machine.KERNELS / "script.log"
    print(f"The console goes to {log}, and is shown at the end.", file=sys.stderr)
    passed = machine.boot(kernel, "", job(options.script.resolve(), options.users or [*LAUNCHERS]),
                          log, SECONDS)
    print(re.sub(r".*reboot: Power down\n", "", log.read_text(errors="replace")), end="")
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
