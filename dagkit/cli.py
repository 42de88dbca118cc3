"""The `dagkit` command. Flags are spelled as in LLVM, so a test's RUN line works with `dagkit` in front."""

import argparse
import re
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

from dagkit import api
from dagkit.dag.snapshot import dump
from dagkit.errors import Error, Source
from dagkit.ir.limits import MAX_FILE_BYTES
from dagkit.ir.parser import find_triple
from dagkit.ir.source import decode, read
from dagkit.options import SWITCHES

# LLVM's flags that are accepted, and change nothing here.
IGNORED = re.compile(
    r"--?(verify-.*|asm-verbose|disable-verify|relocation-model|fast-isel|global-isel|O[sz]|opaque-pointers"
    r"|enable-misched|frame-pointer|disable-fp-elim|x86-asm-syntax=att|filetype=asm|fp-contract|stats)(=.*)?"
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
    result = api.compile(source, **_settings(arguments, source))
    topics = arguments.debug_only.split(",")
    if {"isel", "isel-dump", "dagcombine"} & set(topics):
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
    from dagkit.compiler import Transformation
    from dagkit.run.invoke import from_assembly, from_ir, run_words

    source, stage = _source(arguments), arguments.stage
    settings = _settings(arguments, source)
    wanted = settings.pop("target")
    subject: Any
    if source.name.endswith((".ptx", ".s")):
        if not wanted and source.name.endswith(".s"):
            raise Error("say which target this assembly is for, as in -mtriple=amdgcn")
        subject = from_assembly(source, api.make_target(source, wanted or "nvptx", **settings), stage)
    elif stage == "ir":
        parsed = Transformation(source, api.make_target(source, wanted, **settings), not wanted)
        subject = from_ir(parsed.module, parsed.target)
    else:
        subject = runnable(api.compile(source, wanted, **settings), stage)
    for line in run_words(subject, arguments.function, arguments.arguments):
        print(line)


def view(arguments: argparse.Namespace) -> None:
    """Write one HTML page that steps through a compilation, or through a dump from real LLVM."""
    from dagkit.llvm.dump import is_dump
    from dagkit.llvm.runner import Flags
    from dagkit.view.page import write_dump_page, write_llvm_page

    source = _source(arguments)
    settings = _settings(arguments, source)
    if is_dump(source.text):
        write_dump_page(arguments.output, source)
        return
    try:
        result = api.compile(source, **settings)
    except Error as refusal:
        if not arguments.llvm or (refusal.position is None and not refusal.cause.startswith("unsupported")):
            raise
        write_llvm_page(arguments.output, source, Flags.among(settings))
        print(f"note: the page shows real LLVM alone, since dagkit says: {refusal.cause}", file=sys.stderr)
    else:
        result.save(arguments.output, arguments.llvm)


def lab(arguments: argparse.Namespace) -> None:
    """Copy the course into a folder, keeping any edits there, and open it in JupyterLab."""
    from dagkit.course.lab import open_course

    open_course(Path(arguments.folder), arguments.extra)


def _source(arguments: argparse.Namespace) -> Source:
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
    if command is run:
        parser.add_argument("function", metavar="FUNCTION")
        parser.add_argument("arguments", nargs="*", metavar="ARG", help="a number, or a comma list")
        parser.flag("stage", choices=("ir", "dag", "asm"), default="asm", help="what to run")
    else:
        parser.flag("o", dest="output", default="-", required=command is view, metavar="OUT")
    if command is llc:
        parser.flag("debug-only", default="", metavar="isel[,dagcombine]", help="dump the DAGs to stderr")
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
    ignored = [word for word in words if IGNORED.fullmatch(word)]
    words = [re.sub(r"^--O(\d)$", r"-O\1", word) for word in words if word not in ignored]
    arguments = parser.parse_intermixed_args(words)
    if getattr(arguments, "llvm", False) and ignored:
        print(f"note: real LLVM runs without {' '.join(ignored)}", file=sys.stderr)
    return arguments


def main(words: Sequence[str] | None = None) -> int:
    commands = {each.__name__: each for each in (llc, opt, run, view, lab)}
    name, *rest = (sys.argv[1:] if words is None else words) or ["--help"]
    if name not in commands:
        wants_help = name in ("-h", "-help", "--help")
        usage = "\n".join(f"  {each.__name__:5} {each.__doc__}" for each in commands.values())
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
