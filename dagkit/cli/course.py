"""The commands for a class: `lab` and `grade`."""

import argparse
import io
import sys
from pathlib import Path

from dagkit.errors import Error


def lab(arguments: argparse.Namespace) -> None:
    """Copy or renew the course in a folder, keeping any edits there, and open it in JupyterLab."""
    from dagkit.course.machinery.lab import open_course

    _print_any_name()
    open_course(Path(arguments.folder), arguments.extra)


def grade(arguments: argparse.Namespace) -> None:
    """Run your own lessons, or the notebooks named, and print how each exercise stands."""
    from dagkit.course.machinery.marks import check_table, class_summary, mark, own_summary
    from dagkit.course.machinery.submissions import Finder, own_lessons

    if arguments.csv:
        check_table(arguments.csv)
    if not arguments.timeout > 0:
        raise Error("--timeout takes a number of seconds above 0")
    _print_any_name()
    with Finder(arguments.csv) as finder:
        try:
            submissions = finder.find(arguments.paths) if arguments.paths else own_lessons()
        except KeyboardInterrupt:  # unpacking a class's zips takes a while
            raise Error("interrupted before anything was graded") from None
        rows = mark(submissions, arguments.timeout, arguments.csv)
    print(*class_summary(rows) if arguments.paths else own_summary(rows), sep="\n")


def _print_any_name() -> None:
    """On Windows a pipe gets the ANSI code page, which has no 李."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="replace")
