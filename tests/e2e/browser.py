"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from harness import WATCHDOG_SECONDS

FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe", "--hide-scrollbars",
]


class Browser:
    """One tab. `problems` collects exceptions, console errors, dialogs and network requests."""

    def __init__(self, process: "subprocess.Popen[bytes]") -> None:
        assert process.stdin and process.stdout
        self.commands, self.replies = process.stdin, process.stdout
        self.unread = b""
        self.serial = 0
        self.loads = 0
        self.session: dict[str, str] = {}
        self.problems: list[str] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(1440, 900)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            assert select.select([self.replies], [], [], WATCHDOG_SECONDS)[0], "Chromium hangs"
            more = os.read(self.replies.fileno(), 1 << 20)
            assert more, "Chromium ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        assert event != "Page.javascriptDialogOpening", f"the page opened a dialog: {details}"
        self.loads += event == "Page.loadEventFired"
        if (event == "Runtime.exceptionThrown"
                or event == "Log.entryAdded" and details["entry"]["level"] == "error"
                or event == "Network.requestWillBeSent"
                and not details["request"]["url"].startswith(("file:", "data:"))):
            self.problems.append(json.dumps(details))
        return message

    def call(self, method: str, **parameters: object) -> Any:
        self.serial += 1
        request = {"id": self.serial, "method": method, "params": parameters, **self.session}
        self.commands.write(json.dumps(request).encode() + b"\0")
        self.commands.flush()
        while (message := self.receive()).get("id") != self.serial:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, page: str | Path, fragment: str = "") -> None:
        for url in ("about:blank", Path(page).resolve().as_uri() + fragment):
            loads = self.loads
            self.call("Page.navigate", url=url)
            while self.loads == loads:
                self.receive()

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)

    def evaluate(self, expression: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                          awaitPromise=True)
        assert "exceptionDetails" not in reply, (reply, self.problems)
        return reply["result"].get("value")

    def settle(self) -> None:
        """Waits until what the page has scheduled is drawn."""
        self.evaluate("new Promise(done => requestAnimationFrame(() => setTimeout(done)))")

    def wait_for(self, selector: str) -> None:
        self.evaluate(f"""new Promise((done, fail) => {{
            const look = () => document.querySelector({json.dumps(selector)})
                ? done() : setTimeout(look, 5);
            look();
            setTimeout(() => fail(new Error("never appeared")), {WATCHDOG_SECONDS * 500});
        }})""")

    def texts(self, selector: str) -> list[str]:
        return list(self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)"))

    def click(self, selector: str) -> None:
        """Clicks with the mouse, in the middle of the first such element."""
        self.wait_for(selector)
        x, y = self.evaluate(f"""{{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: "center"}});
            const box = element.getClientRects()[0];
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        self.call("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        for step in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=step, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def type(self, selector: str, text: str) -> None:
        """Replaces the text of an input."""
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)
        self.settle()

    def screenshot(self, path: str | Path) -> None:
        self.settle()
        Path(path).write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    """CHROMIUM names the program, if it is not `chromium` on PATH."""
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "chromium is not installed"
    flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        # Chromium reads commands from descriptor 3, replies on 4, and ends when 3 closes.
        with subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags,
             f"--user-data-dir={profile}"], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        ) as process:
            try:
                yield Browser(process)
            finally:
                process.terminate()
