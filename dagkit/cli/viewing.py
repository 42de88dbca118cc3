"""`dagkit view`."""

import argparse
import sys

from dagkit import api
from dagkit.cli.compiling import real_llvm
from dagkit.cli.files import read_input, write_output
from dagkit.cli.flags import settings_of
from dagkit.errors import Error, Unsupported


def view(arguments: argparse.Namespace) -> None:
    """Write one HTML page that steps through a compilation, or through a dump from real LLVM."""
    from dagkit.llvm.dump import is_dump
    from dagkit.llvm.runner import Flags
    from dagkit.view.page import compilation_page, dump_page, llvm_page

    source = read_input(arguments)
    if arguments.llvm and any(path.suffix != ".py" for path in arguments.load):
        write_output(arguments.output, compilation_page(real_llvm(arguments, source)))
        return
    settings = settings_of(arguments, source)
    if is_dump(source.text):
        write_output(arguments.output, dump_page(source))
        return
    try:
        result = api.compile(source, **settings)
    except Error as refusal:
        if not arguments.llvm or (refusal.position is None and not isinstance(refusal, Unsupported)):
            raise
        write_output(arguments.output, llvm_page(source, Flags.among(settings)))
        print(f"note: the page shows real LLVM alone, since dagkit says: {refusal.cause}", file=sys.stderr)
    else:
        write_output(arguments.output, compilation_page(result, arguments.llvm))
