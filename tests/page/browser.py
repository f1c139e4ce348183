"""Drives a headless Chromium through its debugging pipe. It opens local files only."""

import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
HEIGHT = 768

# The page unpacks its data first. It hears of a new width in one frame, and draws before the next.
SETTLED = """(async () => {
    const frame = () => new Promise((go) => requestAnimationFrame(() => setTimeout(go)));
    for (let left = 600; !document.querySelector("nav button") && left > 0; left--) await frame();
    for (let left = 2; left > 0; left--) await frame();
})()"""


class Browser:
    def __init__(self) -> None:
        self.profile = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        flags = [*FLAGS, f"--user-data-dir={self.profile.name}"]
        flags += ["--no-sandbox"] if os.geteuid() == 0 else []
        # It takes commands on descriptor 3, and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
            + [shutil.which("chromium") or "chromium", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.unread = b""
        self.last_id = 0
        self.session: dict[str, str] = {}
        self.events: list[dict[str, Any]] = []
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout is not None
        while b"\0" not in self.unread:
            piece = self.process.stdout.read(1 << 20)
            if not piece:
                raise RuntimeError("chromium is not installed, or has ended")
            self.unread += piece
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: object) -> Any:
        assert self.process.stdin is not None
        self.last_id += 1
        command = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        self.process.stdin.write(json.dumps(command).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']}")
        return answer["result"]

    def ask(self, expression: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result']}; {self.list_complaints()}")
        return answer["result"].get("value")

    def resize(self, width: int) -> None:
        metrics = {"width": width, "height": HEIGHT, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **metrics)

    def open(self, page: Path, width: int) -> None:
        self.resize(width)
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.list_events("Page.loadEventFired"):
            self.receive()
        self.settle()

    def settle(self) -> None:
        self.ask(SETTLED)

    def click(self, element: str) -> None:
        """Presses the mouse on the element that this expression gives."""
        x, y = self.ask(
            f"""(() => {{
                const element = {element};
                element.scrollIntoView({{ block: "center" }});
                const box = element.getClientRects()[0];
                return [box.x + box.width / 2, box.y + box.height / 2];
            }})()"""
        )
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)
        self.settle()

    def type(self, element: str, text: str) -> None:
        self.ask(f"{element}.focus(), {element}.select()")
        self.call("Input.insertText", text=text)
        self.settle()

    def list_events(self, *methods: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] in methods]

    def list_complaints(self) -> list[Any]:
        """All that the console has shown since the page was opened."""
        return self.list_events(
            "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
        )

    def list_requests(self) -> list[str]:
        return [event["request"]["url"] for event in self.list_events("Network.requestWillBeSent")]

    def close(self) -> None:
        """It ends when its pipe does."""
        self.process.communicate(timeout=30)
        self.profile.cleanup()
