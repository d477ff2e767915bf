"""Analyses every x86-64 ELF program and library installed, and says how much was explained.

Arguments, if any, are the folders or files to look at. It fails if any analysis crashes or hangs.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import UCOV, run
from measure import show

FOLDERS = ["/usr/bin", "/usr/sbin", "/usr/lib", "/usr/libexec", "/usr/local", "/opt"]
ELF_HEADER = re.compile(rb"\x7fELF\x02\x01.{10}[\x02\x03]\x00\x3e\x00", re.DOTALL)
TOTALS = re.compile(r"(\d+) in blocks, (\d+) unexplained\s+indirect jumps +(\d+), (\d+) unresolved")
GUESSED = re.compile(r"guessed blocks +\d+, with (\d+) bytes")


@dataclass
class Finding:
    path: Path
    failure: str = ""
    explained: int = 0
    unexplained: int = 0
    jumps: int = 0
    unresolved: int = 0


def binaries(roots: Sequence[str]) -> Iterator[Path]:
    seen = set()
    for root in map(Path, roots):
        for path in sorted(root.rglob("*")) if root.is_dir() else [root.resolve()]:
            if path.is_symlink() or not path.is_file() or not os.access(path, os.R_OK):
                continue
            status = path.stat()
            if path.suffix != ".debug" and (status.st_dev, status.st_ino) not in seen:
                seen.add((status.st_dev, status.st_ino))
                with path.open("rb") as file:
                    if ELF_HEADER.match(file.read(20)):
                        yield path


def analyse(path: Path) -> Finding:
    try:
        result = run(UCOV, "blocks", "--summary", path, status=None)
    except subprocess.TimeoutExpired:
        return Finding(path, "hangs")
    totals = TOTALS.search(result.stdout)
    if result.returncode or not totals:
        return Finding(path, f"status {result.returncode}: {result.stderr.strip()}")
    in_blocks, unexplained, jumps, unresolved = map(int, totals.groups())
    guessed = sum(map(int, GUESSED.findall(result.stdout)))
    return Finding(path, "", in_blocks - guessed, unexplained + guessed, jumps, unresolved)


def main() -> int:
    os.environ["XDG_CACHE_HOME"] = os.devnull
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        findings = list(pool.map(analyse, binaries(sys.argv[1:] or FOLDERS)))
    failed = [finding for finding in findings if finding.failure]
    explained = sum(finding.explained for finding in findings)
    size = explained + sum(finding.unexplained for finding in findings)
    jumps = sum(finding.jumps for finding in findings)
    unresolved = sum(finding.unresolved for finding in findings)
    whole = sum(not (one.failure or one.unexplained or one.unresolved) for one in findings)
    show("survey: analyses that crashed, hung or failed", len(failed), at_most=0,
         detail=f"{len(findings)} files, {whole} with nothing left open")
    show("survey: code bytes explained, %", 100 * explained / max(size, 1),
         detail=f"{size / 1e6:.0f} MB")
    show("survey: indirect jumps resolved or tail calls, %", 100 - 100 * unresolved / max(jumps, 1),
         detail=f"{unresolved} of {jumps} are not")
    for one in failed:
        print(f"  {one.path}: {one.failure}")
    for one in sorted(findings, key=lambda one: -one.unexplained)[:10]:
        print(f"  {one.unexplained:9} bytes unexplained  {one.path}")
    for one in sorted(findings, key=lambda one: -one.unresolved)[:10]:
        print(f"  {one.unresolved:9} jumps unresolved   {one.path}")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
