"""Headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
_FLAGS += ["--disable-component-update", "--disable-sync", "--remote-debugging-pipe"]
#: Chromium reads commands from descriptor 3 and answers on 4.
_ON_PIPES = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1'
_TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab. `problems` gathers the page's exceptions and logged errors, and `requests` what it fetched."""

    def __init__(self, folder: Path) -> None:
        flags = [*_FLAGS, f"--user-data-dir={folder}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        command = ["sh", "-c", _ON_PIPES, "sh", CHROMIUM, *flags, "about:blank"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._unread, self._calls, self._session = b"", 0, {}
        self.problems, self.requests, self._loads = [], [], 0
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1440, 900)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *exception: object) -> None:
        self._session = {}
        self._send("Browser.close")
        self._process.communicate(timeout=60)

    def call(self, method: str, **parameters: object) -> dict:
        self._send(method, **parameters)
        while (message := self._receive()).get("id") != self._calls:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, page: Path) -> None:
        """Load a report, and wait until all its views work."""
        loads, self.requests = self._loads, []
        self.call("Page.navigate", url=page.absolute().as_uri())
        while self._loads == loads:
            self._receive()
        self.evaluate("ready.then(() => null)")

    def evaluate(self, expression: str) -> object:
        answer = self.call("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def act(self, statement: str) -> None:
        """Run a statement, and wait until its effect is drawn."""
        self.evaluate(f"{statement}; {_TWO_FRAMES}.then(() => graphsDrawn)")

    def texts(self, selector: str) -> list[str]:
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(each => each.textContent)")

    def click(self, selector: str) -> None:
        self.act(f"document.querySelector({json.dumps(selector)}).click()")

    def press(self, key: str) -> None:
        self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=key if len(key) == 1 else "")
        self.act("")

    def type(self, text: str) -> None:
        self.call("Input.insertText", text=text)
        self.act("")

    def resize(self, width: int, height: int) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def _send(self, method: str, **parameters: object) -> None:
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": parameters, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()

    def _receive(self) -> dict:
        while b"\0" not in self._unread:
            chunk = self._process.stdout.read1(1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        text, _, self._unread = self._unread.partition(b"\0")
        message = json.loads(text)
        match message.get("method"):
            case "Page.loadEventFired":
                self._loads += 1
            case "Runtime.exceptionThrown" | "Log.entryAdded":
                self.problems.append(message["params"])
            case "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        return message
