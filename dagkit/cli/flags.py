"""The command line's flags, spelled as in LLVM so that `dagkit` can go in front of a RUN line."""

import argparse
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from dagkit.api import optimizer_passes
from dagkit.api.loader import load
from dagkit.errors import Error, Source
from dagkit.ir.parser import find_triple
from dagkit.patches.catalog import SWITCHES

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
# Those of both kinds that real LLVM can apply.
FOR_LLVM = re.compile(r"--?(enable-misched|fast-isel|global-isel|verify-machineinstrs)(=.*)?")
# The values of -march that mean something else as a triple, or nothing.
MARCH = {
    "x86": "i386-unknown-linux-gnu",
    "x86-64": "x86_64-unknown-linux-gnu",
    "nvptx": "nvptx-nvidia-cuda",
    "amdgpu": "amdgcn-amd-amdhsa",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise Error(f"{message}; see `{self.prog} --help`")

    def flag(self, name: str, **keywords: Any) -> None:
        """A flag with one dash or two."""
        self.add_argument(f"-{name}", f"--{name}", **keywords)

    def lacks(self, word: str) -> bool:
        """Whether this is a flag, but none of ours. argparse would read `-opt-x` as `-o pt-x`."""
        is_flag = word.startswith("-") and word not in ("-", "--")
        is_level = re.fullmatch(r"-O\d", word)
        return is_flag and not is_level and word.partition("=")[0] not in self._option_string_actions


def _parser(command: str, description: str | None) -> _Parser:
    parser = _Parser(f"dagkit {command}", description=description, allow_abbrev=False)
    if command == "lab":
        parser.add_argument("folder", nargs="?", default="dagkit-course", metavar="DIR")
        parser.epilog = "Other flags go to JupyterLab."
        return parser
    if command == "toolchain":
        return parser
    if command == "grade":
        parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help="a notebook, or a folder")
        parser.flag("timeout", type=float, default=300, metavar="S", help="seconds for each notebook")
        parser.flag("csv", type=Path, metavar="F", help="write the rows to this file too")
        return parser
    parser.add_argument("file", nargs=None if command == "run" else "?", default="-", metavar="FILE")
    parser.flag("mtriple", metavar="TRIPLE", help="the target; by default the file's, or else x86-64")
    parser.flag("march", metavar="ARCH", help="nvptx, nvptx64, amdgcn or x86-64")
    parser.flag("mcpu", default="", metavar="CPU", help="by default sm_80 or gfx900")
    parser.flag("mattr", action="append", default=[], metavar="FEATURES", help="such as +ptx73")
    parser.add_argument("-O", "--O", dest="opt_level", type=int, choices=range(4), default=2)
    parser.set_defaults(load=[])
    if command == "audit":
        parser.flag("timeout", type=float, default=300, metavar="S", help="seconds for the whole audit")
        parser.epilog = "FILE is IR or a dump. Other flags go to LLVM. The status is 3 if a DAG is refuted."
        return parser
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    switches = (f"  {switch.usage}\n      {switch.help}" for switch in SWITCHES.values())
    parser.epilog = "\n".join(["switches:", *switches])
    parser.flag("set", action="append", default=[], metavar="NAME=VALUE", help="set a switch")
    if command != "opt":
        parser.flag("load", action="append", type=Path, metavar="FILE", help="Python or, with --llvm, C++")
    if command == "run":
        parser.add_argument("function", metavar="FUNCTION")
        parser.add_argument("arguments", nargs="*", metavar="ARG", help="a number, or a comma list")
        parser.flag("stage", choices=("ir", "dag", "asm"), default="asm", help="what to run")
    else:
        parser.flag("o", dest="output", default="-", required=command == "view", metavar="OUT")
    if command == "llc":
        parser.flag("debug-only", default="", metavar="TOPICS", help="isel dumps the DAGs to stderr")
        parser.flag("llvm", action="store_true", help="compile with real LLVM in dagkit's place")
    if command == "opt":
        parser.flag("S", action="store_true", help="print text, which is all that dagkit prints")
        parser.flag("passes", action="append", default=[], metavar="NAMES", help="with commas between")
        for name in optimizer_passes():
            parser.flag(name, action="append_const", dest="passes", const=name, help="the older spelling")
    if command == "view":
        parser.add_argument("second", nargs="?", metavar="FILE2", help="a dump to compare the first with")
        parser.flag("llvm", action="store_true", help="show real LLVM's DAGs too")
        parser.flag("audit", type=float, default=True, metavar="S", help="seconds to audit LLVM's DAGs for")
    return parser


def parse(command: str, description: str | None, words: Sequence[str]) -> argparse.Namespace:
    parser = _parser(command, description)
    if command == "lab":
        # Only the first word can be the folder: a later one may be a flag's value, as in `--port 8890`.
        arguments, extra = parser.parse_known_args(words[:1])
        arguments.extra = [*extra, *words[1:]]
        return arguments
    # A leading space keeps an argument such as -1,2 from being taken for a flag.
    words = [f" {word}" if re.match(r"-(\.?\d|inf|nan)", word) else word for word in words]
    end = words.index("--") if "--" in words else len(words)
    has_llvm = command == "audit" or any(word in ("-llvm", "--llvm") for word in words[:end])
    ours, for_llvm, not_applied = [], [], []
    for word in words[:end]:
        word = re.sub(r"^--(?=O\d$)", "-", "--help" if word == "-help" else word)
        if has_llvm and FOR_LLVM.fullmatch(word):
            for_llvm.append(word)
        elif HARMLESS.fullmatch(word):
            continue
        elif NOT_APPLIED.fullmatch(word):
            not_applied.append(word)
        elif parser.lacks(word):
            for_llvm.append(word)
        else:
            ours.append(word)
    if for_llvm and not has_llvm:
        advice = (
            "" if parser.lacks("--llvm") else " (with --llvm, real LLVM gets the flags that dagkit lacks)"
        )
        parser.error(f"unrecognized arguments: {' '.join(for_llvm)}{advice}")
    if not_applied:
        warning = f"not applied: {' '.join(not_applied)}; llc's output would differ"
        print(f"dagkit: warning: {warning}", file=sys.stderr)
    arguments, extra = parser.parse_known_intermixed_args([*ours, *words[end:]])
    if extra:
        advice = " (a flag for LLVM takes its value after =)" if for_llvm else ""
        parser.error(f"unrecognized arguments: {' '.join(extra)}{advice}")
    arguments.llvm_options = for_llvm
    return arguments


def target_of(arguments: argparse.Namespace, source: Source) -> str | None:
    """As in llc, -march takes the place of the triple's first part."""
    if not arguments.march:
        return arguments.mtriple or None
    triple = MARCH.get(arguments.march, arguments.march)
    _, dash, system = (arguments.mtriple or find_triple(source.text)).partition("-")
    return triple.partition("-")[0] + dash + system if system else triple


def settings_of(arguments: argparse.Namespace, source: Source) -> dict[str, Any]:
    switches = {}
    for setting in arguments.set:
        name, equals, value = setting.partition("=")
        if name not in SWITCHES or not equals:
            raise Error(f"--set takes NAME=VALUE, not '{setting}'; the switches are {', '.join(SWITCHES)}")
        switches[name] = value
    machine = {"cpu": arguments.mcpu, "features": ",".join(arguments.mattr), "opt_level": arguments.opt_level}
    return {"target": target_of(arguments, source), **machine, **switches, **load(arguments.load)}
