"""CI's rule for skips, and the closing line. Whoever leads parallel tests loads only this file."""

import os

import pytest

# How the reason of a skip begins if no package, privilege or file could make the test run.
EXCUSES = ("no device:", "not applicable:")


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if os.environ.get("CI") and report.skipped and not hasattr(report, "wasxfail"):
        reason = report.longrepr[2].removeprefix("Skipped: ")
        if not reason.startswith(EXCUSES):
            report.outcome, report.longrepr = "failed", f"CI is set, so it may not skip: {reason}"


pytest_make_collect_report = pytest_runtest_makereport


def pytest_unconfigure(config):
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter:
        passed, failed, errors, skipped = (
            len(reporter.stats.get(kind, [])) for kind in ("passed", "failed", "error", "skipped")
        )
        reporter.write_line(f"{passed} passed, {failed + errors} failed, {skipped} skipped")
