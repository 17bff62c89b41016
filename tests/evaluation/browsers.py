"""Chromium and Firefox behind one small interface."""

import base64
import contextlib
import itertools
import json
import os
import re
import subprocess
import time

from support import package, program

# Left alone, each browser would call its maker. The page needs no network, so they get none.
CHROMIUM_OFFLINE = ["--no-proxy-server", "--host-resolver-rules=MAP * ^NOTFOUND"]
FIREFOX_OFFLINE = {
    "app.normandy.enabled": False,
    "app.shield.optoutstudies.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


class Browser:
    def wait_for(self, condition):
        deadline = time.monotonic() + 60
        while not self.evaluate(condition):
            assert time.monotonic() < deadline, condition
            time.sleep(0.05)

    def click(self, selector):
        """With the mouse, so that a covered or misplaced element fails."""
        self.click_at(
            *self.evaluate(
                f"""(element => {{
                    element.scrollIntoView({{block: "center"}});
                    const box = element.getBoundingClientRect();
                    return [box.x + box.width / 2, box.y + box.height / 2].map(Math.round);
                }})(document.querySelector({json.dumps(selector)}))"""
            )
        )


class Chromium(Browser):
    def __init__(self, page):
        self.page = page
        self.evaluate, self.click_at = page.evaluate, page.mouse.click
        self.press, self.back = page.keyboard.press, page.go_back
        self.screenshot = lambda: page.screenshot(full_page=True)

    def open(self, address, width):
        self.page.set_viewport_size({"width": width, "height": 800})
        self.page.goto(address)


class Firefox(Browser):
    """Through WebDriver BiDi, which it speaks with no driver. Playwright needs a patched build."""

    def __init__(self, socket):
        self.socket, self.numbers = socket, itertools.count()
        self.send("session.new", capabilities={})
        self.tab = self.send("browsingContext.create", type="tab")["context"]

    def send(self, method, **parameters):
        number = next(self.numbers)
        self.socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (reply := json.loads(self.socket.recv(120))).get("id") != number:
            pass
        assert reply["type"] == "success", reply
        return reply["result"]

    def open(self, address, width):
        size = {"width": width, "height": 800}
        self.send("browsingContext.setViewport", context=self.tab, viewport=size)
        self.send("browsingContext.navigate", context=self.tab, url=address, wait="complete")

    def evaluate(self, expression):
        result = self.send(
            "script.evaluate",
            expression=f"JSON.stringify(({expression}) ?? null)",
            target={"context": self.tab},
            awaitPromise=False,
        )
        assert result["type"] == "success", result
        return json.loads(result["result"]["value"])

    def click_at(self, x, y):
        steps = [{"type": "pointerMove", "x": x, "y": y}]
        steps += [{"type": name, "button": 0} for name in ("pointerDown", "pointerUp")]
        mouse = {"type": "pointer", "id": "mouse", "actions": steps}
        self.send("input.performActions", context=self.tab, actions=[mouse])

    def press(self, key):
        value = {"Enter": "\ue007", "Tab": "\ue004", "ArrowDown": "\ue015"}[key]
        steps = [{"type": name, "value": value} for name in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": steps}
        self.send("input.performActions", context=self.tab, actions=[keyboard])

    def back(self):
        self.send("browsingContext.traverseHistory", context=self.tab, delta=-1)

    def screenshot(self):
        taken = self.send("browsingContext.captureScreenshot", context=self.tab, origin="document")
        return base64.b64decode(taken["data"])


@contextlib.contextmanager
def chromium(profile):
    path = program("chromium")
    package("playwright")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        started = playwright.chromium.launch(executable_path=path, args=CHROMIUM_OFFLINE)
        yield Chromium(started.new_page())


@contextlib.contextmanager
def firefox(profile):
    path = program("firefox-esr")
    package("websockets")
    from websockets.sync.client import connect

    lines = (
        f'user_pref("{name}", {json.dumps(value)});' for name, value in FIREFOX_OFFLINE.items()
    )
    (profile / "user.js").write_text("\n".join(lines))
    environment = os.environ | {"MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # Lets the server be changed.
    words = [path, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True, env=environment) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with connect(f"{address[0]}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
