"""`dagkit view`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from dagkit import api
from dagkit.cli.compiling import real_llvm
from dagkit.cli.files import read_input, write_output
from dagkit.cli.flags import settings_of
from dagkit.errors import Error, Source, Unsupported

if TYPE_CHECKING:
    from dagkit.view.comparison import Comparison


def view(arguments: argparse.Namespace) -> None:
    """Write one HTML page that steps through a compilation, a dump from real LLVM, or two dumps."""
    from dagkit.view.comparison import Comparison
    from dagkit.view.page import Page

    source = read_input(arguments)
    if arguments.second:
        second = read_input(argparse.Namespace(**vars(arguments) | {"file": arguments.second}))
        comparison = Comparison.of_dumps(source, second)
        title = " and ".join(comparison.titles)
    else:
        comparison, title = _comparison(arguments, source), source.name
    page = Page(comparison)
    write_output(arguments.output, page.html(title))
    for note in page.notes:
        print(f"note: {note}", file=sys.stderr)


def _comparison(arguments: argparse.Namespace, source: Source) -> Comparison:
    from dagkit.llvm.dump import is_dump
    from dagkit.llvm.runner import Flags
    from dagkit.view.comparison import Comparison

    if arguments.llvm and any(path.suffix != ".py" for path in arguments.load):
        return Comparison.of_compilation(real_llvm(arguments, source))
    settings = settings_of(arguments, source)
    if is_dump(source.text):
        return Comparison.of_dumps(source)
    try:
        result = api.compile(source, **settings)
    except Error as refusal:
        if not arguments.llvm or (refusal.position is None and not isinstance(refusal, Unsupported)):
            raise
        comparison = Comparison.of_llvm(source, Flags.among(settings))
        print(f"note: the page shows real LLVM alone, since dagkit says: {refusal.cause}", file=sys.stderr)
        return comparison
    return Comparison.of_compilation(result, arguments.llvm)
