"""A command's input and output: a file, or `-` for the standard stream."""

import argparse
import os
import sys
from contextlib import suppress
from pathlib import Path

from dagkit.errors import Error, Source
from dagkit.ir.limits import MAX_DUMP_BYTES
from dagkit.ir.source import decode, read


def read_input(arguments: argparse.Namespace) -> Source:
    for file in (arguments.file, *arguments.load):
        _keep_input(file, getattr(arguments, "output", "-"))
    if arguments.file == "-":
        return decode("<stdin>", sys.stdin.buffer.read(MAX_DUMP_BYTES + 1))
    return read(Path(arguments.file))


def _keep_input(file: str, output: str) -> None:
    """Refuse an output that is the input, under whatever name."""
    if output == "-" or not os.path.isfile(output):
        return
    with suppress(OSError):  # reading the input will say what is wrong with it
        if os.path.samestat(os.stat(sys.stdin.fileno() if file == "-" else file), os.stat(output)):
            raise Error(f"-o {output} would overwrite the input; choose another name")


def write_output(path: str, text: str) -> None:
    if path == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        Path(path).write_bytes(text.encode())
