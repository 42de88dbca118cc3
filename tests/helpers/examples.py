"""Runs examples as a reader would: cells in IPython, and command lines in a shell."""

import doctest
import os
import re
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from IPython.core.interactiveshell import InteractiveShell
from IPython.utils.capture import capture_output

import dagkit
from dagkit.api.arguments import make_target
from dagkit.errors import Source


@contextmanager
def notebook(folder, monkeypatch):
    """Gives a function that runs a cell in the folder, and returns its value, or else what it printed."""
    monkeypatch.chdir(folder)
    monkeypatch.setenv("IPYTHONDIR", str(folder))
    shell = InteractiveShell.instance()
    dagkit.load_ipython_extension(shell)

    def run_cell(text):
        with capture_output() as captured:
            outcome = shell.run_cell(text)
        outcome.raise_error()
        return captured.stdout if outcome.result is None else outcome.result

    try:
        yield run_cell
    finally:
        InteractiveShell.clear_instance()


def run_console(text, folder):
    """Each line that starts with `$` must print the lines below it."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
        done = subprocess.run(
            command,
            shell=True,
            cwd=folder,
            env=os.environ | {"PATH": path},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert doctest.OutputChecker().check_output(expected, done.stdout, doctest.ELLIPSIS), done.stdout
        assert done.returncode == ("error:" in expected)


def target_named(name):
    return make_target(Source("", ""), name)
