"""The commands that compile: `llc`, `opt`, `run`, and `toolchain` for C++ rules."""

import argparse
import sys
from typing import Any

from dagkit import api
from dagkit.api.arguments import make_target
from dagkit.cli.files import read_input, write_output
from dagkit.cli.flags import settings_of, target_of
from dagkit.dag.snapshot import dump
from dagkit.errors import Error, Source


def llc(arguments: argparse.Namespace) -> None:
    """Compile LLVM IR to assembly."""
    source = read_input(arguments)
    topics = arguments.debug_only.split(",")
    wants_dags = bool({"isel", "isel-dump", "dagcombine"} & set(topics))
    if arguments.llvm:
        real = real_llvm(arguments, source)
        for text in [real.dump] * wants_dags + [f"note: {note}" for note in real.notes]:
            print(text, file=sys.stderr)
        write_output(arguments.output, real.asm)
        return
    result = api.compile(source, **settings_of(arguments, source))
    if wants_dags:
        print(*dump(result.steps, "dagcombine" in topics), sep="\n", file=sys.stderr)
    write_output(arguments.output, result.asm)


def opt(arguments: argparse.Namespace) -> None:
    """Run IR passes, and print the IR."""
    source = read_input(arguments)
    result = api.optimize(source, ",".join(arguments.passes), **settings_of(arguments, source))
    write_output(arguments.output, result.ir)


def run(arguments: argparse.Namespace) -> None:
    """Call a function, and print its result."""
    from dagkit.check.stages import runnable
    from dagkit.compiler import Additions, Transformation
    from dagkit.run.invoke import from_assembly, from_ir, run_words

    source, stage = read_input(arguments), arguments.stage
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


def toolchain(arguments: argparse.Namespace) -> None:
    """Fetch what C++ rules need, once: LLVM 22's headers, llc and a compiler."""
    from dagkit.llvm.cpp import build_host
    from dagkit.llvm.toolchain import fetch_toolchain

    found = fetch_toolchain()
    print(f"Using LLVM {found.version} in {found.programs}. Precompiling its headers...", flush=True)
    build_host(found)
    print("C++ rules are ready to use.")


def real_llvm(arguments: argparse.Namespace, source: Source) -> Any:
    if arguments.set or any(path.suffix == ".py" for path in arguments.load):
        raise Error("switches and Python files are for dagkit's own back end, and --llvm takes its place")
    flags = {"cpu": arguments.mcpu, "features": arguments.mattr, "opt_level": arguments.opt_level}
    return api.llc(source, target_of(arguments, source), rules=map(api.cpp_rule, arguments.load), **flags)
