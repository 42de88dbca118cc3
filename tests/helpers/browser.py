"""JupyterLab on loopback, and Chromium to drive it. tests/conftest.py offers the fixtures to every test:

    def test_it(lab, page):
        lab.open(page, ["import dagkit", "dagkit.explore(...)"])  # or the path of a notebook
        lab.run_all(page)

`page` is a laptop's screen, and fails its test if the browser's console got an error.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
import urllib.request
from itertools import count
from pathlib import Path

import nbformat
import pytest
from judges import missing
from playwright.sync_api import expect, sync_playwright

TIMEOUT = 90_000  # milliseconds
LAPTOP = {"width": 1366, "height": 768}
KERNEL = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
LABS_OWN_ERRORS = (
    "widget model not found",  # for each widget of a reopened notebook
    "before replies were done",  # if a restart cancels one of its requests, such as its debugger's
    "Failed to initialize model",  # from anywidget on a busy machine; kernel.js recovers
)
SETTINGS = {
    "@jupyterlab/apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    "@jupyterlab/apputils-extension/themes": {"adaptive-theme": True},  # follows page.emulate_media
    "@jupyterlab/notebook-extension/tracker": {"windowingMode": "none"},  # every cell is on the page
}


class Lab:
    """A JupyterLab server with its own folder, settings and token."""

    def __init__(self, folder):
        self.folder, self.token, self.numbers = Path(folder) / "work", secrets.token_hex(16), count()
        self.folder.mkdir(parents=True)
        home = {name: str(Path(folder) / name) for name in ("JUPYTER_CONFIG_DIR", "JUPYTER_RUNTIME_DIR")}
        for name, values in SETTINGS.items():
            file = Path(home["JUPYTER_CONFIG_DIR"], "lab/user-settings", f"{name}.jupyterlab-settings")
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(values))
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        self.url, self.log = f"http://127.0.0.1:{port}", Path(folder) / "log"
        command = [
            sys.executable,
            "-m",
            "jupyterlab",
            "--no-browser",
            "--allow-root",
            "--expose-app-in-browser",
        ]
        command += [
            "--ip=127.0.0.1",
            f"--port={port}",
            "--port-retries=0",
            f"--IdentityProvider.token={self.token}",
        ]
        command += ["--LabApp.extension_manager=readonly"]  # the default one would go to the network
        with self.log.open("w") as log:
            self.server = subprocess.Popen(
                command, cwd=self.folder, env=os.environ | home, stdout=log, stderr=log
            )
        self._wait_until_up()

    def open(self, page, notebook, dark=False):
        """Open a copy of a notebook file, or a new notebook of these cells, with a fresh kernel."""
        for session in json.loads(self._request("/api/sessions")):
            self._request(f"/api/sessions/{session['id']}", "DELETE")
        name = f"notebook{next(self.numbers)}"
        if isinstance(notebook, list):
            kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
            cells = [nbformat.v4.new_code_cell(cell) for cell in notebook]
            nbformat.write(
                nbformat.v4.new_notebook(cells=cells, metadata=kernel), self.folder / f"{name}.ipynb"
            )
        else:
            shutil.copy(notebook, self.folder / f"{name}.ipynb")
        page.emulate_media(color_scheme="dark" if dark else "light")
        page.goto(f"{self.url}/lab/workspaces/{name}/tree/{name}.ipynb?token={self.token}")
        self._wait_for_kernel(page)

    def execute(self, page, code):
        """Send code to the notebook's kernel, without a cell and without waiting."""
        page.evaluate(f"code => void {KERNEL}.requestExecute({{code}}).done.catch(() => null)", code)

    def restart(self, page):
        page.evaluate(f"{KERNEL}.restart()")
        self._wait_for_kernel(page)

    def reopen(self, page):
        """Save the notebook, and come back to it with another kernel."""
        page.evaluate("window.jupyterapp.shell.currentWidget.context.save()")
        self.restart(page)
        page.reload()
        self._wait_for_kernel(page)

    def run_all(self, page):
        """Run every cell, wait for the last, and fail if one raised an exception."""
        page.evaluate("window.jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
        errors = page.locator("[data-mime-type='application/vnd.jupyter.error']").all_inner_texts()
        errors += page.locator("[data-mime-type='application/vnd.jupyter.stderr']").all_inner_texts()
        assert not errors, errors

    def close(self):
        self.server.terminate()
        self.server.wait(30)

    def _wait_for_kernel(self, page):
        page.wait_for_function(f"{KERNEL}?.status === 'idle' && {KERNEL}.connectionStatus === 'connected'")

    def _request(self, path, method="GET"):
        headers = {"Authorization": f"token {self.token}"}
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(urllib.request.Request(self.url + path, headers=headers, method=method)) as answer:
            return answer.read()

    def _wait_until_up(self):
        for _ in range(TIMEOUT // 200):
            assert self.server.poll() is None, self.log.read_text()
            try:
                return self._request("/api/status")
            except OSError:
                time.sleep(0.2)
        self.close()
        raise TimeoutError(self.log.read_text())


@pytest.fixture(scope="session")
def lab(tmp_path_factory):
    server = Lab(tmp_path_factory.mktemp("lab"))
    yield server
    server.close()


def launch(playwright):
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        missing("Chromium")
    return playwright.chromium.launch(executable_path=path)


@pytest.fixture(scope="module")
def browser():
    """One for each module, since Playwright's event loop must not outlast the tests that need it."""
    expect.set_options(timeout=TIMEOUT // 3)
    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def page(browser):
    page, errors = browser.new_page(viewport=LAPTOP), []
    page.set_default_timeout(TIMEOUT)
    page.on("console", lambda message: message.type == "error" and errors.append(message.text))
    page.on("pageerror", lambda error: errors.append(error.stack))
    yield page
    seen = [each for each in errors if not any(text in each for text in LABS_OWN_ERRORS)]
    page.close()
    assert not seen, seen
