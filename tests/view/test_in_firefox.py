"""A saved page in the system's Firefox, which Playwright cannot drive. It speaks WebDriver BiDi."""

import json
import re
import shutil
import subprocess

import pytest
import websocket
from judges import DATA, missing

import dagkit

PAUSE = "new Promise((resume) => setTimeout(resume, 50))"
# Left to itself, Firefox would fetch settings from its makers.
NO_NETWORK = 'user_pref("network.dns.disabled", true);\nuser_pref("network.proxy.type", 0);\n'


class Firefox:
    def __init__(self, url):
        self.socket = websocket.create_connection(url, timeout=90, suppress_origin=True, http_no_proxy=["*"])
        self.call("session.new", capabilities={})
        self.tab = self.call("browsingContext.create", type="tab")["context"]
        self.call("browsingContext.setViewport", context=self.tab, viewport={"width": 1366, "height": 768})

    def call(self, method, **parameters):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self.socket.recv())
        assert answer["type"] == "success", answer
        return answer["result"]

    def evaluate(self, expression):
        target = {"context": self.tab}
        answer = self.call("script.evaluate", expression=expression, target=target, awaitPromise=True)
        assert answer["type"] == "success", answer
        return answer["result"].get("value")

    def text(self, selector):
        """Once the element is there: a page unpacks a block when it is first visited."""
        found = f"document.querySelector({selector!r})"
        self.evaluate(f"(async () => {{ for (let n = 0; n < 600 && !{found}; n++) await {PAUSE} }})()")
        return self.evaluate(f"{found}.textContent")

    def click(self, selector, text):
        found = f"[...document.querySelectorAll({selector!r})].find(e => e.textContent.includes({text!r}))"
        self.evaluate(f"{found}.scrollIntoView({{block: 'center'}})")
        box = json.loads(self.evaluate(f"JSON.stringify({found}.getBoundingClientRect())"))
        move = {"type": "pointerMove", "x": int(box["x"]) + 20, "y": int(box["y"] + box["height"] / 2)}
        self.act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])

    def type(self, keys):
        self.act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self.call("input.performActions", context=self.tab, actions=[source])


@pytest.fixture
def firefox(tmp_path):
    path = shutil.which("firefox-esr") or shutil.which("firefox") or missing("Firefox")
    (tmp_path / "user.js").write_text(NO_NETWORK)
    command = [path, "--headless", "--profile", tmp_path, "--remote-debugging-port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"ws://\S+", line) for line in process.stderr)
            yield Firefox(f"{next(filter(None, addresses))[0]}/session")
        finally:
            process.terminate()


def test_a_saved_page_can_be_clicked_searched_and_stepped_through(firefox, tmp_path):
    enter, end, escape = "\ue007", "\ue010", "\ue00c"
    dagkit.compile(DATA / "faults" / "numbered-blocks.ll").save(tmp_path / "page.html", llvm=True)
    url = (tmp_path / "page.html").as_uri()
    firefox.call("browsingContext.navigate", context=firefox.tab, url=url, wait="complete")
    assert "no difference" in firefox.text(".dk-status")
    firefox.click("g.node", " add ")
    assert "= add" in firefox.text(".dk-inspector")
    firefox.click(".dk-input .dk-row", "%15 = mul")
    assert "mul" in firefox.text("g.node.dk-selected")
    assert "mad.lo.s32" in firefox.text(".dk-output .dk-selected")
    ink = "getComputedStyle(document.querySelector('g.dk-selected [font-weight=bold]')).fill"
    assert firefox.evaluate(ink) == "rgb(31, 35, 40)"
    assert firefox.evaluate("document.querySelector('.dk-sheet').clientHeight") > 400
    firefox.type(f"/setcc{enter}")
    assert "setcc" in firefox.text("g.node.dk-selected")
    firefox.type(escape + end)
    assert "mad" in firefox.text(".dk-listing:has(.dk-row)").lower()
