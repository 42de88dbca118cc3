"""Runs LLVM or a C++ compiler, and stops one that does not end."""

import os
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import psutil

from dagkit.errors import Error

LOOK_EVERY = 0.1  # seconds
# A program that waits for something uses no CPU time. It gets this many times its limit by the clock.
PATIENCE = 20
MAX_KEPT_BYTES = 1 << 20  # of what a stopped program printed: an endless loop may print without end


class TooSlow(Error):
    """A program was stopped. `printed` has the first lines of its stderr."""

    def __init__(self, cause: str, printed: str = "") -> None:
        super().__init__(cause)
        self.printed = printed


def run_program(
    name: str, command: Sequence[object], text: str, timeout: float, folder: Path | str | None = None
) -> tuple[int, str, str]:
    """The exit status, stdout and stderr. `timeout` counts CPU time, so a busy machine fails no run."""
    plain = os.environ | {"LC_ALL": "C", "LLVM_DISABLE_SYMBOLIZATION": "1"}
    with TemporaryFile() as stdin, TemporaryFile() as stdout, TemporaryFile() as stderr:
        stdin.write(text.encode())
        stdin.seek(0)
        words = list(map(str, command))
        process = subprocess.Popen(words, stdin=stdin, stdout=stdout, stderr=stderr, cwd=folder, env=plain)
        try:
            overrun = _wait(process, timeout)
        finally:  # also when the user interrupts
            _stop(process)
        if overrun:
            whole_lines = _text(stderr, MAX_KEPT_BYTES).rpartition("\n")[0]
            raise TooSlow(f"{name} did not finish in {overrun}, and was stopped.", whole_lines)
        return process.returncode, _text(stdout), _text(stderr)


def _wait(process: subprocess.Popen[bytes], timeout: float) -> str:
    """Waits until the process ends, or else says which limit it has passed."""
    start = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(LOOK_EVERY, timeout))
            return ""
        if _cpu_seconds(process) > timeout:
            return f"{timeout:g} seconds of CPU time"
        if time.monotonic() - start > PATIENCE * timeout:
            return f"{PATIENCE * timeout:g} seconds"


def _family(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """A compiler's driver leaves the work to its children, and so does a virtual environment on Windows."""
    with suppress(psutil.Error):
        parent = psutil.Process(process.pid)
        return [parent, *parent.children(recursive=True)]
    return []


def _cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    seconds = 0.0
    for member in _family(process):
        with suppress(psutil.Error):  # it has just ended
            times = member.cpu_times()
            seconds += times.user + times.system + times.children_user + times.children_system
    return seconds


def _stop(process: subprocess.Popen[bytes]) -> None:
    if process.poll() is None:
        for member in _family(process):
            with suppress(psutil.Error):
                member.kill()
        process.kill()
        process.wait()


def _text(file: IO[bytes], most: int = -1) -> str:
    file.seek(0)
    return file.read(most).decode(errors="replace").replace("\r\n", "\n")
