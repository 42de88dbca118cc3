"""`dagkit view`."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from dagkit import api
from dagkit.cli.compiling import llvm_flags, real_llvm
from dagkit.cli.files import read_input, write_output
from dagkit.cli.flags import settings_of
from dagkit.errors import Error, Source, Unsupported

if TYPE_CHECKING:
    from dagkit.view.comparison import Comparison

MANY_STEPS = 2000


def view(arguments: argparse.Namespace) -> None:
    """Write one HTML page that steps through a compilation, a dump from real LLVM, or two dumps."""
    from dagkit.llvm.dump import is_dump
    from dagkit.view.audits import time_limit
    from dagkit.view.comparison import Comparison
    from dagkit.view.page import Page

    seconds, sources = time_limit(arguments.audit), [read_input(arguments)]
    if arguments.second:
        sources.append(read_input(argparse.Namespace(**vars(arguments) | {"file": arguments.second})))
    if arguments.second or is_dump(sources[0].text):
        if arguments.llvm_options:
            raise Error(f"a dump is only read, so {' '.join(arguments.llvm_options)} would change nothing")
        page = Page(Comparison.of_dumps(*sources), audit=seconds)
    else:
        page = Page(_compiled(arguments, sources[0]), audit=seconds)
    if page.step_count > MANY_STEPS:
        print(f"note: drawing {page.step_count} steps, which will take a while", file=sys.stderr)
    write_output(arguments.output, page.html(" and ".join(source.name for source in sources)))
    for note in page.notes:
        print(f"note: {note}", file=sys.stderr)


def _compiled(arguments: argparse.Namespace, source: Source) -> Comparison:
    from dagkit.view.comparison import Comparison

    if arguments.llvm and any(path.suffix != ".py" for path in arguments.load):
        return Comparison.of_compilation(real_llvm(arguments, source))
    settings = settings_of(arguments, source)
    try:
        result = api.compile(source, **settings)
    except Error as refusal:
        if not arguments.llvm or (refusal.position is None and not isinstance(refusal, Unsupported)):
            raise
        comparison = Comparison.of_llvm(source, llvm_flags(arguments, source))
        print(f"note: the page shows real LLVM alone, since dagkit says: {refusal.cause}", file=sys.stderr)
        return comparison
    return Comparison.of_compilation(result, arguments.llvm, arguments.llvm_options)
