"""The commands that compile: `llc`, `opt`, `run`, and `toolchain` for C++ rules."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING, Any

from dagkit import api
from dagkit.api.arguments import make_target
from dagkit.cli.files import read_input, write_output
from dagkit.cli.flags import settings_of, target_of
from dagkit.dag.snapshot import dump
from dagkit.errors import Error, Source

if TYPE_CHECKING:
    from dagkit.llvm.llc import LlcResult
    from dagkit.llvm.runner import Flags

# The values of -debug-only that dagkit has. All print the DAGs, and some the rewrites of these phases too.
TOPICS = {
    "isel": (),
    "isel-dump": (),
    "dagcombine": ("combine", "combine-lt", "combine2"),
    "legalize-types": ("legalize-types",),
    "legalizedag": ("legalize",),
}


def llc(arguments: argparse.Namespace) -> None:
    """Compile LLVM IR to assembly."""
    source = read_input(arguments)
    topics = [topic for topic in arguments.debug_only.split(",") if topic]
    if arguments.llvm:
        _real_llc(arguments, source, topics)
        return
    if unknown := [topic for topic in topics if topic not in TOPICS]:
        warning = f"only real LLVM has -debug-only={','.join(unknown)}; add --llvm"
        print(f"dagkit: warning: {warning}", file=sys.stderr)
    result = api.compile(source, **settings_of(arguments, source))
    if known := [topic for topic in topics if topic in TOPICS]:
        phases = {phase for topic in known for phase in TOPICS[topic]}
        print(*dump(result.steps, phases), sep="\n", file=sys.stderr)
    write_output(arguments.output, result.asm)


def _real_llc(arguments: argparse.Namespace, source: Source, topics: list[str]) -> None:
    from dagkit.llvm.llc import LlvmFailure
    from dagkit.llvm.runner import DAG_TOPICS

    if set(topics) & set(DAG_TOPICS):  # LLVM 22 has split what was one topic
        topics = [*topics, *DAG_TOPICS]
    try:
        real = real_llvm(arguments, source, topics)
    except LlvmFailure as failure:
        if topics or arguments.llvm_options:
            sys.stderr.write(failure.dump)
        raise
    if topics or not arguments.load:  # without topics, these are LLVM's warnings and what its flags print
        sys.stderr.write(real.dump)
    for note in real.notes:
        print(f"note: {note}", file=sys.stderr)
    write_output(arguments.output, real.asm)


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


def llvm_flags(arguments: argparse.Namespace, source: Source) -> Flags:
    from dagkit.llvm.runner import Flags

    machine = {"cpu": arguments.mcpu, "features": arguments.mattr, "opt_level": arguments.opt_level}
    return Flags.among({"target": target_of(arguments, source), "options": arguments.llvm_options, **machine})


def real_llvm(arguments: argparse.Namespace, source: Source, topics: list[str] | None = None) -> LlcResult:
    from dagkit.llvm.llc import LlcResult

    if arguments.set or any(path.suffix == ".py" for path in arguments.load):
        raise Error("switches and Python files are for dagkit's own back end, and --llvm takes its place")
    flags = llvm_flags(arguments, source)
    if topics is not None:
        flags = flags._replace(topics=tuple(topics))
    return LlcResult(source, flags, [api.cpp_rule(path) for path in arguments.load])
