"""Records a harmless run of each program of programs.txt, with its libraries, on every engine.

The output and the exit status must be those of the same run untraced, and the recording complete.
All runs are of private copies, in a network namespace that has no way out.
"""

import argparse
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from harness import UCOV, run
from measure import scratch_folder, show

ENGINES = ["bpf", "detour", "ptrace"]
NEEDED_PROGRAMS = 200
SECONDS = 300
LIBRARY = re.compile(r"(\S+) => (/\S+)")
NOT_COMPARED = re.compile(rb"^ucov: .*\n|[\d.]+ fps", re.MULTILINE)  # x264 tells its speed
NO_NETWORK = ["unshare", "--net", *(["--map-current-user"] if os.geteuid() else [])]
SAMPLES = {
    "text": "".join(f"{number * number}\n" for number in range(3000)).encode(),
    "script": b"for name in $(ls); do echo $name; done\n",
    "module.ml": b"let rec sum = function [] -> 0 | first :: rest -> first + sum rest\n",
    "program.go": b"package main\nfunc main( ) { for i:=0;i<3;i++ { println( i ) } }\n",
    "picture.ppm": b"P6 64 64 255\n" + random.Random(1).randbytes(64 * 64 * 3),
    "film.yuv": bytes(index * index // 99 % 256 for index in range(64 * 64 * 6)),
}


@dataclass
class Job:
    group: str
    package: str
    program: str  # its path
    arguments: list[str]


def read_jobs() -> list[Job]:
    lines = Path(__file__).with_name("programs.txt").read_text().splitlines()
    rows = [line.split(" | ") for line in lines if line and not line.startswith("#")]
    return [Job(group, package, os.path.join("/usr/bin", program), arguments.split())
            for group, package, programs, arguments in rows for program in programs.split()]


def copy_with_libraries(program: str) -> list[Path]:
    """The dynamic loader is left out: a program names it by its path."""
    name = os.path.basename(program)
    sources = [(f"bin/{name}", program)]
    sources += [(f"lib/{library}", path)
                for library, path in LIBRARY.findall(run("ldd", program, status=None).stdout)]
    for copy, source in sources:
        if not os.path.exists(copy):
            shutil.copy(source, copy)
    return [Path(copy).absolute() for copy, _ in sources]


def behaviour(command: list[object]) -> tuple[int, bytes, bytes]:
    """Of one run in a fresh folder."""
    shutil.rmtree("work", ignore_errors=True)
    os.mkdir("work")
    for name, contents in SAMPLES.items():
        Path("work", name).write_bytes(contents)
    environment = {"PATH": "/usr/bin:/bin", "HOME": os.path.abspath("work"),
                   "GOROOT": "/usr/lib/go", "XDG_CACHE_HOME": os.environ["XDG_CACHE_HOME"]}
    result = subprocess.run([*NO_NETWORK, *map(str, command)], cwd="work", env=environment,
                            stdin=subprocess.DEVNULL, capture_output=True, timeout=SECONDS)
    return result.returncode, result.stdout, NOT_COMPARED.sub(b"", result.stderr)


def fault_of(command: list[object], modules: list[Path], engine: str, mode: str,
             untraced: tuple[int, bytes, bytes]) -> str:
    recording = Path("ucov.data").absolute()
    recording.unlink(missing_ok=True)
    selection = [word for module in modules for word in ("-m", module)]
    try:
        traced = behaviour([UCOV, "record", "--engine", engine, "--mode", mode, "-o", recording,
                            *selection, "--", *command])
    except subprocess.TimeoutExpired:
        return "hangs"
    for what, got, expected in zip(("status", "output", "error output"), traced, untraced):
        if got != expected:
            return f"{what} is {got!r:.200}, not {expected!r:.200}"
    export = run(UCOV, "export", "--format", "json", recording).stdout
    if '"complete": true' not in export:
        return "the recording is incomplete"
    if f'"engine": "{engine}"' not in export:
        print(f"  {engine}: another engine served for some of", *command[2:], flush=True)
    return "" if '"state": "covered"' in export else "nothing is covered"


def survey(job: Job, engines: list[str], mode: str) -> dict[str, str]:
    """Gives each engine's fault, or an empty text."""
    modules = copy_with_libraries(job.program)
    command: list[object] = ["env", f"LD_LIBRARY_PATH={os.path.abspath('lib')}", modules[0],
                             *job.arguments]
    untraced = behaviour(command)
    if untraced != behaviour(command):
        return dict.fromkeys(engines, "two untraced runs differ")
    return {engine: fault_of(command, modules, engine, mode, untraced) for engine in engines}


def read_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only these groups, packages or programs")
    parser.add_argument("--engine", action="append", help=f"default: {' and '.join(ENGINES)}")
    parser.add_argument("--mode", default="hit")
    parser.add_argument("--part", nargs=2, type=int, default=[1, 1], metavar=("K", "N"),
                        help="only every Nth run, from the Kth on")
    return parser.parse_args()


def main() -> int:
    options = read_options()
    engines, listed = options.engine or ENGINES, read_jobs()
    jobs = [job for job in listed if not options.names or {
        job.group, job.package, os.path.basename(job.program)} & set(options.names)]
    jobs = jobs[options.part[0] - 1::options.part[1]]
    found = [job for job in jobs if os.path.exists(job.program)]
    faults: Counter[str] = Counter()
    with scratch_folder():
        os.mkdir("bin")
        os.mkdir("lib")
        for number, job in enumerate(found, 1):
            if sys.stderr.isatty():
                print(f"{number}/{len(found)} {job.program}\033[K\r", end="", file=sys.stderr)
            for engine, fault in survey(job, engines, options.mode).items():
                faults[engine] += bool(fault)
                if fault:
                    print(f"  {engine}:", job.program, *job.arguments, f": {fault}", flush=True)
        libraries = len(os.listdir("lib"))
    is_whole = len(jobs) == len(listed)
    groups = Counter(job.group for job in found)
    show("programs: recorded", len({job.program for job in found}),
         at_least=NEEDED_PROGRAMS if is_whole else None,
         detail=f"with {libraries} libraries; runs: "
                + ", ".join(f"{count} {group}" for group, count in groups.items()))
    for engine in engines:
        show(f"programs: runs that differ or are incomplete, {engine}", faults[engine], at_most=0)
    if missing := {job.package for job in jobs if job not in found}:
        print(f"  left out, for want of the packages {' '.join(sorted(missing))}")
    return bool(faults.total() or not found)


if __name__ == "__main__":
    sys.exit(main())
