"""Runs a notebook's code in a kernel of its own, and collects the verdicts that its checks give."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from queue import Empty

from jupyter_client.blocking.client import BlockingKernelClient
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

from dagkit.course.machinery.judging import VERDICTS

NO_HISTORY = "--HistoryManager.hist_file=:memory:"  # or a class's code would fill the teacher's history
POLL = 0.5  # seconds between two looks at whether the kernel lives


@dataclass
class Run:
    verdicts: dict[str, tuple[str, str]] = field(default_factory=dict)  # each exercise's status and message
    errors: list[str] = field(default_factory=list)  # one for each cell that raised
    stopped: str = ""  # why it did not reach the end, if it did not


class _Stopped(Exception):
    """The notebook gets no further."""


def run_cells(cells: Sequence[str], folder: Path, seconds: float) -> Run:
    """Outputs are never fetched, so none can be too large or too odd."""
    run = Run()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as private:
        verdicts = Path(private, "verdicts")
        verdicts.touch()
        # With no folders to search, the kernel is this Python, whatever others Jupyter has been told of.
        kernel = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        kernel.connection_file = str(Path(private, "kernel.json"))
        kernel.log.disabled = True
        deadline = time.monotonic() + seconds
        environment = os.environ | {VERDICTS: str(verdicts)}
        try:
            with _ctrl_c_held_back():
                kernel.start_kernel(
                    extra_arguments=[NO_HISTORY],
                    cwd=folder,
                    env=environment,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                )
            _run_on(kernel, cells, deadline, run)
        except _Stopped as stopped:
            run.stopped = str(stopped)
        finally:
            if kernel.has_kernel:
                with _ctrl_c_held_back():
                    kernel.shutdown_kernel(now=True)
        for line in verdicts.read_bytes().splitlines():
            with suppress(ValueError):  # the kernel was stopped in the middle of a line
                exercise, status, message = json.loads(line)
                run.verdicts[exercise] = status, message
    return run


def _run_on(kernel: KernelManager, cells: Sequence[str], deadline: float, run: Run) -> None:
    client = kernel.blocking_client()
    client.start_channels(iopub=False, stdin=False, hb=False, control=False)
    try:
        for cell in cells:
            client.execute(cell, allow_stdin=False, stop_on_error=False)
            reply = _reply(kernel, client, deadline)
            if reply["status"] != "ok":
                run.errors.append(f"{reply.get('ename')}: {reply.get('evalue')}")
    finally:
        client.stop_channels()


def _reply(kernel: KernelManager, client: BlockingKernelClient, deadline: float) -> dict[str, str]:
    while (left := deadline - time.monotonic()) > 0:
        try:
            return dict(client.shell_channel.get_msg(timeout=min(left, POLL))["content"])
        except Empty:
            if not kernel.is_alive():
                raise _Stopped("kernel died") from None
    raise _Stopped("timed out")


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """A kernel manager that is interrupted while it starts or stops its kernel cannot clean up."""
    if threading.current_thread() is not threading.main_thread():  # no other thread gets signals
        yield
        return
    held: list[int] = []
    handler = signal.signal(signal.SIGINT, lambda number, _: held.append(number))
    if sys.platform != "win32":
        # A kernel that died before it had a process group of its own would have ours killed in its place.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        if sys.platform != "win32":
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGINT])
        signal.signal(signal.SIGINT, handler)
        if held:
            signal.raise_signal(signal.SIGINT)
