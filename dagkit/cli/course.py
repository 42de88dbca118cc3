"""The commands for a class: `lab` and `grade`."""

import argparse
from pathlib import Path

from dagkit.errors import Error


def lab(arguments: argparse.Namespace) -> None:
    """Copy the course into a folder, keeping any edits there, and open it in JupyterLab."""
    from dagkit.course.machinery.lab import open_course

    open_course(Path(arguments.folder), arguments.extra)


def grade(arguments: argparse.Namespace) -> None:
    """Run your own lessons, or the notebooks named, and print how each exercise stands."""
    from dagkit.course.machinery.grade import report, write_csv

    table = arguments.csv
    if table and (table.suffix == ".ipynb" or table.is_dir() or not table.parent.is_dir()):
        raise Error(f"cannot write the table to {table}; name a .csv file in a folder that exists")
    if not arguments.timeout > 0:
        raise Error("--timeout takes a number of seconds above 0")
    rows = report(arguments.paths, arguments.timeout)
    if table:
        write_csv(rows, table)
