"""Runs the end-to-end tests of `ucov record` on other kernels. See docs/testing.md."""

import argparse
import concurrent.futures
import dataclasses
import os
import shlex
import sys
import time
from pathlib import Path

import machine
from harness import BUILD, ROOT, run

RECORD_TESTS = sorted(str(path.relative_to(ROOT))
                      for path in (ROOT / "tests/e2e").glob("test_record_*.py"))
# Merely collecting tests is slow under emulation.
SHORT_TESTS = [f"tests/e2e/test_record_{name}.py"
               for name in ("behaviours", "faults", "privileges", "running")]
PYTEST = [sys.executable, "-m", "pytest", "-q", "--color=no"]
SHORT_SECONDS, FULL_SECONDS = 600, 6 * 3600


@dataclasses.dataclass
class Machine:
    package: str
    has_multi_uprobes: bool
    # Expressions for pytest -k.
    full: str
    short: str
    parameters: str = ""
    # Files to take the selections from, if not the usual ones.
    files: tuple[str, ...] = ()

    @property
    def is_arm(self) -> bool:
        return "arm64" in self.package

    @property
    def build(self) -> Path:
        return machine.ARM_BUILD if self.is_arm else BUILD


MACHINES = {
    "6.12": Machine(
        "linux-image-6.12-amd64", True, full="",
        short="test_odd_instructions or (test_behaviour and own_sigtrap and count)"
              " or (test_sigkill_while_attached and hit) or (test_bpf_needs_only and count)"),
    "6.12-no-force": Machine(
        "linux-image-6.12-amd64", True, parameters="proc_mem.force_override=never",
        full="test_hit_mode_disarms or (hit and (test_stress or test_dlopen or test_attach))",
        short="test_hit_mode_disarms"),
    "6.1": Machine(
        "linux-image-amd64", False, full="not bpf",
        short="not bpf and (test_odd_instructions or test_auto_takes or (test_attach_until and hit)"
              " or (test_ignored_and_blocked and count))"),
    "arm64": Machine(
        "linux-image-6.12-arm64", True,
        files=tuple(f"tests/e2e/test_{name}.py" for name in (
            "aarch64_host", "record_behaviours", "record_unnoticed", "record_running")),
        full="not (detour or data_in_text or odd_instructions) and (aarch64 or behaviours"
             " or call_short or test_signal_arrives or test_own_ptrace or test_attach_until"
             " or test_snapshots)",
        short="not detour and (test_auto or (test_exclusive and hit)"
              " or (test_behaviour and count and (conditions or own_sigtrap)))"),
    # Pages of 16 KiB. Most programs that provoke faults count on 4 KiB.
    "arm64-16k": Machine(
        "linux-image-6.12-arm64-16k", True, short="",
        files=("tests/e2e/test_aarch64_host.py", "tests/e2e/test_record_behaviours.py"),
        full="not detour and (test_exclusive or test_library_afl or fork.c or fault_first)"),
}


def selection(target: Machine, is_short: bool, chosen: list[str]) -> list[str]:
    if chosen:
        return chosen
    if is_short:
        return [*(target.files or SHORT_TESTS), "-k", target.short]
    if target.files:
        return [*target.files, "-k", target.full]
    return [*RECORD_TESTS, "-m", "not large", "-k", target.full]


def job(target: Machine, tests: list[str]) -> str:
    """Where BPF must work, CI makes a test fail that would skip for the lack of it.

    The log also keeps what passing tests print, such as their figures.
    """
    settings = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/scratch",
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "--tb=short -raP",
                "UCOV_BUILD": str(target.build), "UCOV_WATCHDOG_SECONDS": "600",
                "UCOV_EXPECTED_ENGINE": "bpf" if target.has_multi_uprobes else "ptrace",
                "CI": "true" if target.has_multi_uprobes else ""}
    settings |= {name: os.environ[name] for name in ["UCOV_REPEAT", "UCOV_WATCHDOG_SECONDS"]
                 if name in os.environ}
    command = ["env", *(f"{name}={value}" for name, value in settings.items()), *PYTEST, *tests]
    borrowing = "".join(
        shlex.join(["mkdir", "-p", str(folder)]) + " && "
        + shlex.join(["/busybox", "mount", "--bind", f"/host{folder}", str(folder)]) + " && "
        for folder in (ROOT, BUILD) if target.is_arm)
    return f"{borrowing}uname -r && cd {shlex.quote(str(ROOT))} && {shlex.join(command)}\n"


def compile_programs(target: Machine, tests: tuple[str, ...]) -> None:
    """A run here leaves the test programs compiled, which would be slow under emulation.

    For another architecture, each test fails as soon as it has built its programs.
    """
    settings = os.environ | {"UCOV_BUILD": str(target.build)}
    if target.is_arm:
        settings["UCOV_TARGET"] = "aarch64-linux-gnu"
        run(sys.executable, "-c", "import oracle; oracle.build_stepper().unlink()", env=settings)
    run(*PYTEST, *["--tb=no"] * target.is_arm, *tests, cwd=ROOT, env=settings, status=None,
        timeout=None)


def test_on(name: str, tests: list[str], seconds: float) -> bool:
    target, log, start = MACHINES[name], machine.KERNELS / f"{name}.log", time.monotonic()
    kernel = machine.fetch(target.package)
    passed = machine.boot(kernel, target.parameters, job(target, tests), log, seconds)
    lines = log.read_text(errors="replace").splitlines()
    summary = [line for line in lines if line.endswith(" skipped")][-1:] if passed else lines
    print(f"Linux {name} ({kernel.name}), {time.monotonic() - start:.0f} s:",
          "\n".join(summary), sep=" " if passed else "\n", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--short", action="store_true", help="run only CI's selection")
    parser.add_argument("--machine", action="append", choices=MACHINES, help="the default is all")
    parser.add_argument("tests", nargs="*", help="arguments for pytest, instead of a selection")
    options = parser.parse_args()
    plans = {name: selection(MACHINES[name], options.short, options.tests)
             for name in options.machine or MACHINES
             if MACHINES[name].short or not options.short}
    seconds = SHORT_SECONDS if options.short else FULL_SECONDS

    with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        downloads = pool.map(machine.fetch, {MACHINES[name].package for name in plans})
        distinct = {(MACHINES[name].build, tuple(tests)): name for name, tests in plans.items()}
        for (_, chosen), name in distinct.items():
            compile_programs(MACHINES[name], chosen)
        list(downloads)
        results = list(pool.map(lambda name: test_on(name, plans[name], seconds), plans))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
