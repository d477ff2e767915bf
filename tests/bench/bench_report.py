"""Reports on a million blocks in 50,000 functions, against analysing them."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from browser import Browser, chromium
from harness import UCOV, ucov
from measure import cost, median_seconds, scratch_folder, show
from report_programs import many_functions


def show_delay(browser: Browser, what: str, action: Callable[[], object]) -> None:
    start = time.perf_counter()
    action()
    browser.settle()
    show(f"HTML report in Chromium: seconds to {what}", time.perf_counter() - start)


def measure_browser() -> None:
    with chromium() as browser:
        def open_function() -> None:
            browser.click("td.name a")
            browser.wait_for(".block")

        show_delay(browser, "open", lambda: browser.open("pages/index.html"))
        show_delay(browser, "sort by name", lambda: browser.click("th [name=Function]"))
        show_delay(browser, "search", lambda: browser.type("input[type=search]", "f4"))
        show_delay(browser, "show a function", open_function)


def main() -> None:
    program = many_functions(50_000, 10)
    ucov("record", "--", program)
    seconds = median_seconds({
        "analysis": ["env", f"XDG_CACHE_HOME={os.devnull}", UCOV, "blocks", program],
        "report": [UCOV, "report"],
    }, rounds=3)
    analysis = seconds["analysis"]
    show("report on a million blocks / analysing them", seconds["report"] / analysis, at_most=1,
         detail=f"{seconds['report']:.2f} s / {analysis:.2f} s")
    pages = cost([UCOV, "report", "--html", "pages"])
    size = sum(path.stat().st_size for path in Path("pages").rglob("*.*"))
    show("report --html / analysing", pages.seconds / analysis,
         detail=f"{pages.seconds:.1f} s, {pages.peak_bytes >> 20} MiB, writes {size >> 20} MiB")
    measure_browser()


if __name__ == "__main__":
    with scratch_folder():
        main()
