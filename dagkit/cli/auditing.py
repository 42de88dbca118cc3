"""The command that proves real LLVM's DAGs."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from typing import TypeVar

from dagkit.api.arguments import as_seconds
from dagkit.cli.compiling import llvm_flags
from dagkit.cli.files import read_input, write_output

T = TypeVar("T")

REFUTED = 3  # the exit status. An error's is 1, so that llvm-reduce can tell the two apart
CLEAR_LINE = "\r\x1b[K"


def audit(arguments: argparse.Namespace) -> int:
    """Find the phase in which real LLVM miscompiles, from IR or from a dump."""
    from dagkit.llvm.audit import audit_text

    source = read_input(arguments)
    flags, seconds = llvm_flags(arguments, source), as_seconds(arguments.timeout)
    report = audit_text(source.text, flags, seconds, _counted if sys.stderr.isatty() else iter)
    write_output("-", f"{report}\n")
    return REFUTED if report.status == "refuted" else 0


def _counted(pairs: Sequence[T]) -> Iterator[T]:
    """Yield them, while one line of the terminal says how far along they are."""
    try:
        for number, pair in enumerate(pairs, 1):
            print(f"{CLEAR_LINE}Proving {number} of {len(pairs)}", end="", file=sys.stderr, flush=True)
            yield pair
    finally:
        print(CLEAR_LINE, end="", file=sys.stderr, flush=True)
