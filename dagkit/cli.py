"""The `dagkit` command, and what each of its subcommands does."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dagkit import api
from dagkit.dag.snapshot import dump
from dagkit.errors import Error, Source, Unsupported
from dagkit.flags import parse, settings_of, target_of
from dagkit.ir.limits import MAX_FILE_BYTES
from dagkit.ir.source import decode, read
from dagkit.keywords import make_target


def llc(arguments: argparse.Namespace) -> None:
    """Compile LLVM IR to assembly."""
    source = _source(arguments)
    topics = arguments.debug_only.split(",")
    wants_dags = bool({"isel", "isel-dump", "dagcombine"} & set(topics))
    if arguments.llvm:
        real = _real_llvm(arguments, source)
        for text in [real.dump] * wants_dags + [f"note: {note}" for note in real.notes]:
            print(text, file=sys.stderr)
        _write(arguments.output, real.asm)
        return
    result = api.compile(source, **settings_of(arguments, source))
    if wants_dags:
        print(*dump(result.steps, "dagcombine" in topics), sep="\n", file=sys.stderr)
    _write(arguments.output, result.asm)


def opt(arguments: argparse.Namespace) -> None:
    """Run IR passes, and print the IR."""
    source = _source(arguments)
    result = api.optimize(source, ",".join(arguments.passes), **settings_of(arguments, source))
    _write(arguments.output, result.ir)


def run(arguments: argparse.Namespace) -> None:
    """Call a function, and print its result."""
    from dagkit.check.stages import runnable
    from dagkit.compiler import Additions, Transformation
    from dagkit.run.invoke import from_assembly, from_ir, run_words

    source, stage = _source(arguments), arguments.stage
    settings = settings_of(arguments, source)
    wanted = settings.pop("target")
    machine = {name: value for name, value in settings.items() if name not in Additions._fields}
    subject: Any
    if source.name.endswith((".ptx", ".s")):
        if not wanted and source.name.endswith(".s"):
            raise Error("say which target this assembly is for, as in -mtriple=amdgcn")
        subject = from_assembly(source, make_target(source, wanted or "nvptx", **machine), stage)
    elif stage == "ir":
        parsed = Transformation(source, make_target(source, wanted, **machine), not wanted)
        subject = from_ir(parsed.module, parsed.target)
    else:
        subject = runnable(api.compile(source, wanted, **settings), stage)
    for line in run_words(subject, arguments.function, arguments.arguments):
        print(line)


def view(arguments: argparse.Namespace) -> None:
    """Write one HTML page that steps through a compilation, or through a dump from real LLVM."""
    from dagkit.llvm.dump import is_dump
    from dagkit.llvm.runner import Flags
    from dagkit.view.page import compilation_page, dump_page, llvm_page

    source = _source(arguments)
    if arguments.llvm and any(path.suffix != ".py" for path in arguments.load):
        _write(arguments.output, compilation_page(_real_llvm(arguments, source)))
        return
    settings = settings_of(arguments, source)
    if is_dump(source.text):
        _write(arguments.output, dump_page(source))
        return
    try:
        result = api.compile(source, **settings)
    except Error as refusal:
        if not arguments.llvm or (refusal.position is None and not isinstance(refusal, Unsupported)):
            raise
        _write(arguments.output, llvm_page(source, Flags.among(settings)))
        print(f"note: the page shows real LLVM alone, since dagkit says: {refusal.cause}", file=sys.stderr)
    else:
        _write(arguments.output, compilation_page(result, arguments.llvm))


def lab(arguments: argparse.Namespace) -> None:
    """Copy the course into a folder, keeping any edits there, and open it in JupyterLab."""
    from dagkit.course.lab import open_course

    open_course(Path(arguments.folder), arguments.extra)


def grade(arguments: argparse.Namespace) -> None:
    """Run your own lessons, or the notebooks named, and print how each exercise stands."""
    from dagkit.course.grade import report, write_csv

    table = arguments.csv
    if table and (table.suffix == ".ipynb" or table.is_dir() or not table.parent.is_dir()):
        raise Error(f"cannot write the table to {table}; name a .csv file in a folder that exists")
    if not arguments.timeout > 0:
        raise Error("--timeout takes a number of seconds above 0")
    rows = report(arguments.paths, arguments.timeout)
    if table:
        write_csv(rows, table)


def toolchain(arguments: argparse.Namespace) -> None:
    """Fetch what C++ rules need, once: LLVM 22's headers, llc and a compiler."""
    from dagkit.llvm.cpp import build_host
    from dagkit.llvm.toolchain import fetch_toolchain

    found = fetch_toolchain()
    print(f"Using LLVM {found.version} in {found.programs}. Precompiling its headers...", flush=True)
    build_host(found)
    print("C++ rules are ready to use.")


def _real_llvm(arguments: argparse.Namespace, source: Source) -> Any:
    if arguments.set or any(path.suffix == ".py" for path in arguments.load):
        raise Error("switches and Python files are for dagkit's own back end, and --llvm takes its place")
    flags = {"cpu": arguments.mcpu, "features": arguments.mattr, "opt_level": arguments.opt_level}
    return api.llc(source, target_of(arguments, source), rules=map(api.cpp_rule, arguments.load), **flags)


def _source(arguments: argparse.Namespace) -> Source:
    for file in (arguments.file, *arguments.load):
        _keep_input(file, getattr(arguments, "output", "-"))
    if arguments.file == "-":
        return decode("<stdin>", sys.stdin.buffer.read(MAX_FILE_BYTES + 1))
    return read(Path(arguments.file))


def _keep_input(file: str, output: str) -> None:
    """Refuse an output that is the input, under whatever name."""
    if output == "-" or not os.path.isfile(output):
        return
    with suppress(OSError):  # reading the input will say what is wrong with it
        if os.path.samestat(os.stat(sys.stdin.fileno() if file == "-" else file), os.stat(output)):
            raise Error(f"-o {output} would overwrite the input; choose another name")


def _write(path: str, text: str) -> None:
    if path == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        Path(path).write_bytes(text.encode())


def main(words: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # or Python would search all of a compilation for cycles, just to exit
    commands = {each.__name__: each for each in (llc, opt, run, view, lab, grade, toolchain)}
    name, *rest = (sys.argv[1:] if words is None else words) or ["--help"]
    summaries = (f"  {each.__name__:9} {each.__doc__}" for each in commands.values())
    usage = "\n".join(["usage: dagkit COMMAND [--help]\n", *summaries])
    if name in ("-h", "-help", "--help"):
        print(usage)
        return 0
    try:
        if name not in commands:
            raise Error(f"unknown command '{name}'\n{usage}")
        commands[name](parse(name, commands[name].__doc__, rest))
    except Error as error:
        print(error if error.position else f"dagkit: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"dagkit: error: {error}", file=sys.stderr)
        return 1
    return 0
