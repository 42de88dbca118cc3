"""The `dagkit` command. Flags are spelled as in LLVM, so `dagkit` can go in front of a RUN line."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from dagkit import api
from dagkit.dag.snapshot import dump
from dagkit.errors import Error, Source, Unsupported
from dagkit.ir.limits import MAX_FILE_BYTES
from dagkit.ir.parser import find_triple
from dagkit.ir.source import decode, read
from dagkit.loader import load
from dagkit.options import SWITCHES

# LLVM's flags that ask for nothing, or for what dagkit does anyway.
HARMLESS = re.compile(
    r"--?((verify-.*|asm-verbose|disable-verify|opaque-pointers)(=.*)?|x86-asm-syntax=att|filetype=asm"
    r"|relocation-model=pic|fp-contract=off|(fast-isel|global-isel|enable-misched)=(0|false))"
)
# Those that would change LLVM's output. dagkit's is right without them, so it only warns.
NOT_APPLIED = re.compile(
    r"--?(relocation-model|fp-contract|fast-isel|global-isel|enable-misched|O[sz]|frame-pointer"
    r"|disable-fp-elim|stats)(=.*)?"
)
# The values of -march that mean something else as a triple, or nothing.
MARCH = {
    "x86": "i386-unknown-linux-gnu",
    "x86-64": "x86_64-unknown-linux-gnu",
    "nvptx": "nvptx-nvidia-cuda",
    "amdgpu": "amdgcn-amd-amdhsa",
}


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
    result = api.compile(source, **_settings(arguments, source))
    if wants_dags:
        print(*dump(result.steps, "dagcombine" in topics), sep="\n", file=sys.stderr)
    _write(arguments.output, result.asm)


def opt(arguments: argparse.Namespace) -> None:
    """Run IR passes, and print the IR."""
    source = _source(arguments)
    result = api.optimize(source, ",".join(arguments.passes), **_settings(arguments, source))
    _write(arguments.output, result.ir)


def run(arguments: argparse.Namespace) -> None:
    """Call a function, and print its result."""
    from dagkit.check.stages import runnable
    from dagkit.compiler import Additions, Transformation
    from dagkit.run.invoke import from_assembly, from_ir, run_words

    source, stage = _source(arguments), arguments.stage
    settings = _settings(arguments, source)
    wanted = settings.pop("target")
    machine = {name: value for name, value in settings.items() if name not in Additions._fields}
    subject: Any
    if source.name.endswith((".ptx", ".s")):
        if not wanted and source.name.endswith(".s"):
            raise Error("say which target this assembly is for, as in -mtriple=amdgcn")
        subject = from_assembly(source, api.make_target(source, wanted or "nvptx", **machine), stage)
    elif stage == "ir":
        parsed = Transformation(source, api.make_target(source, wanted, **machine), not wanted)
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
    settings = _settings(arguments, source)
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
    return api.llc(source, _target(arguments, source), rules=map(api.cpp_rule, arguments.load), **flags)


def _source(arguments: argparse.Namespace) -> Source:
    for file in (arguments.file, *arguments.load):
        _keep_input(file, getattr(arguments, "output", "-"))
    if arguments.file == "-":
        return decode("<stdin>", sys.stdin.buffer.read(MAX_FILE_BYTES + 1))
    return read(Path(arguments.file))


def _target(arguments: argparse.Namespace, source: Source) -> str | None:
    """As in llc, -march takes the place of the triple's first part."""
    if not arguments.march:
        return arguments.mtriple or None
    triple = MARCH.get(arguments.march, arguments.march)
    _, dash, system = (arguments.mtriple or find_triple(source.text)).partition("-")
    return triple.partition("-")[0] + dash + system if system else triple


def _keep_input(file: str, output: str) -> None:
    """Refuse an output that is the input, under whatever name."""
    if output == "-" or not os.path.isfile(output):
        return
    with suppress(OSError):  # reading the input will say what is wrong with it
        if os.path.samestat(os.stat(sys.stdin.fileno() if file == "-" else file), os.stat(output)):
            raise Error(f"-o {output} would overwrite the input; choose another name")


def _settings(arguments: argparse.Namespace, source: Source) -> dict[str, Any]:
    switches = {}
    for setting in arguments.set:
        name, equals, switches[name] = setting.partition("=")
        if name not in SWITCHES or not equals:
            raise Error(f"--set takes NAME=VALUE, not '{setting}'; the switches are {', '.join(SWITCHES)}")
    features = ",".join(arguments.mattr)
    return {
        "target": _target(arguments, source),
        "cpu": arguments.mcpu,
        "features": features,
        "opt_level": arguments.opt_level,
        **switches,
        **load(arguments.load),
    }


def _write(path: str, text: str) -> None:
    if path == "-":
        sys.stdout.buffer.write(text.encode())
    else:
        Path(path).write_bytes(text.encode())


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see `{self.prog} --help`")

    def flag(self, name: str, **keywords: Any) -> None:
        """A flag with one dash or two."""
        self.add_argument(f"-{name}", f"--{name}", **keywords)


def _parser(command: Callable[[argparse.Namespace], None]) -> _Parser:
    parser = _Parser(f"dagkit {command.__name__}", description=command.__doc__, allow_abbrev=False)
    if command is lab:
        parser.add_argument("folder", nargs="?", default="dagkit-course", metavar="DIR")
        parser.epilog = "Other flags go to JupyterLab."
        return parser
    if command is toolchain:
        return parser
    if command is grade:
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a notebook, or a folder")
        parser.flag("timeout", type=float, default=300, metavar="S", help="seconds for each notebook")
        parser.flag("csv", type=Path, metavar="F", help="write the rows to this file too")
        return parser
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = "switches:\n" + "\n".join(
        f"  {each.usage}\n      {each.help}" for each in SWITCHES.values()
    )
    parser.add_argument("file", nargs=None if command is run else "?", default="-", metavar="FILE")
    parser.flag("mtriple", metavar="TRIPLE", help="the target; by default the file's, or else x86-64")
    parser.flag("march", metavar="ARCH", help="nvptx, nvptx64, amdgcn or x86-64")
    parser.flag("mcpu", default="", metavar="CPU", help="by default sm_80 or gfx900")
    parser.flag("mattr", action="append", default=[], metavar="FEATURES", help="such as +ptx73")
    parser.add_argument("-O", "--O", dest="opt_level", type=int, choices=range(4), default=2)
    parser.flag("set", action="append", default=[], metavar="NAME=VALUE", help="set a switch")
    parser.set_defaults(load=[])
    if command is not opt:
        parser.flag(
            "load", action="append", type=Path, metavar="FILE", help="your Python or, with --llvm, a C++ rule"
        )
    if command is run:
        parser.add_argument("function", metavar="FUNCTION")
        parser.add_argument("arguments", nargs="*", metavar="ARG", help="a number, or a comma list")
        parser.flag("stage", choices=("ir", "dag", "asm"), default="asm", help="what to run")
    else:
        parser.flag("o", dest="output", default="-", required=command is view, metavar="OUT")
    if command is llc:
        parser.flag("debug-only", default="", metavar="isel[,dagcombine]", help="dump the DAGs to stderr")
        parser.flag("llvm", action="store_true", help="compile with real LLVM in dagkit's place")
    if command is opt:
        parser.flag("S", action="store_true", help="print text, which is all that dagkit prints")
        parser.flag("passes", action="append", default=[], metavar="NAMES", help="with commas between")
        for name in api.optimizer_passes():
            parser.flag(name, action="append_const", dest="passes", const=name, help="the older spelling")
    if command is view:
        parser.flag("llvm", action="store_true", help="show real LLVM's DAGs too")
    return parser


def _parse(command: Callable[[argparse.Namespace], None], words: Sequence[str]) -> argparse.Namespace:
    parser = _parser(command)
    if command is lab:
        # Only the first word can be the folder: a later one may be a flag's value, as in `--port 8890`.
        arguments, extra = parser.parse_known_args(words[:1])
        arguments.extra = [*extra, *words[1:]]
        return arguments
    # A leading space keeps an argument such as -1,2 from being taken for a flag.
    words = [f" {word}" if re.match(r"-(\.?\d|inf|nan)", word) else word for word in words]
    words = [re.sub(r"^--O(\d)$", r"-O\1", word) for word in words if not HARMLESS.fullmatch(word)]
    if not_applied := " ".join(filter(NOT_APPLIED.fullmatch, words)):
        print(f"dagkit: warning: not applied: {not_applied}; llc's output would differ", file=sys.stderr)
    return parser.parse_intermixed_args([word for word in words if not NOT_APPLIED.fullmatch(word)])


def main(words: Sequence[str] | None = None) -> int:
    commands = {each.__name__: each for each in (llc, opt, run, view, lab, grade, toolchain)}
    name, *rest = (sys.argv[1:] if words is None else words) or ["--help"]
    if name not in commands:
        wants_help = name in ("-h", "-help", "--help")
        usage = "\n".join(f"  {each.__name__:9} {each.__doc__}" for each in commands.values())
        problem = "" if wants_help else f"dagkit: error: unknown command '{name}'\n"
        print(
            f"{problem}usage: dagkit COMMAND [--help]\n\n{usage}",
            file=sys.stdout if wants_help else sys.stderr,
        )
        return 0 if wants_help else 1
    try:
        commands[name](_parse(commands[name], rest))
    except Error as error:
        print(error if error.position else f"dagkit: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"dagkit: error: {error}", file=sys.stderr)
        return 1
    return 0
