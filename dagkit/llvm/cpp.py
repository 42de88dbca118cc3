"""A combine in C++, compiled into a library that llc can load. What was compiled once is kept."""

import hashlib
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dagkit.errors import Error, Position, Source
from dagkit.llvm.process import run_program
from dagkit.llvm.toolchain import NoToolchain, Toolchain, cache_folder, find_toolchain, locked

PLUGIN = Path(__file__).with_name("plugin")
FLAGS = ("-fPIC", "-ftabstop=1", "-Werror=return-type")
# Against a classic precompiled header a rule takes twice as long, since it instantiates every template anew.
HEADER_UNIT = ("-fmodules", "-DLLVM_DISABLE_ABI_BREAKING_CHECKS_ENFORCING=1")
PRELUDE = ("-include", "prelude.h")
# With -Bsymbolic each rule calls its own `combine`, and -z now finds a missing function early.
# A rule looks for the host beside itself, so that the cache can be moved, or reached by another path.
LINK = ("-shared", "-Wl,-Bsymbolic-functions,-z,now", "-L.", "-l:host.so", "-Wl,-rpath,$ORIGIN")
SIGNATURE = "SDValue combine(SDNode *N, SelectionDAG &DAG)"
REGISTRATION = '\n\n#line 1 "dagkit"\nstatic bool DagkitAdded = dagkit::addRule(combine);\n'
USERS_LINE = re.compile(r"<stdin>:(\d+):(\d+):")
COMPLAINT = re.compile(r"error: (.*)")
TIMEOUT = 300  # seconds of CPU time


@dataclass(frozen=True)
class CppRule:
    """The text of a file that defines `SDValue combine(SDNode *N, SelectionDAG &DAG)`."""

    source: Source

    def __repr__(self) -> str:
        return f"<C++ rule {self.source.name}>"

    def library(self) -> Path:
        """What to give to `llc -load`. It brings the host with it."""
        toolchain = find_toolchain()
        host = build_host(toolchain)
        library = host.with_name(f"rule-{_digest(self.source.text, LINK)}.so")
        if not library.exists():
            _build(toolchain, library, *PRELUDE, "-x", "c++", "-", "-x", "none", *LINK, rule=self.source)
        return library


def register_magic(shell: Any) -> None:
    def magic(line: str, cell: str) -> None:
        """`%%cpp_rule NAME`: compile this cell as a C++ combine, and call it NAME."""
        if not (name := line.strip()).isidentifier():
            raise Error("give the rule a name, as in `%%cpp_rule my_rule`")
        rule = shell.user_ns[name] = CppRule(Source(name, "\n" + cell))  # the magic is the cell's line 1
        try:
            rule.library()
            print(f"Compiled {name}.")
        except NoToolchain as lack:  # the cells below can still run
            print(f"Not compiled. {lack.cause}.")

    shell.register_magic_function(magic, "cell", "cpp_rule")


def build_host(toolchain: Toolchain) -> Path:
    """Precompile LLVM's headers, and compile the library that calls the rules."""
    sources = sorted(PLUGIN.iterdir())
    key = _digest(toolchain, os.stat(toolchain.compile[0]).st_mtime, FLAGS, *map(Path.read_bytes, sources))
    host = cache_folder() / "rules" / key / "host.so"
    with locked(host.parent):
        if not host.exists():
            shutil.copyfile(PLUGIN / "prelude.h", host.with_name("prelude.h"))
            _build(toolchain, host.with_name("prelude.h.gch"), "-x", "c++-header", "prelude.h")
            _build(toolchain, host, "-O1", "-fno-access-control", *PRELUDE, "-shared", *PLUGIN.glob("*.cpp"))
    return host


def _build(toolchain: Toolchain, output: Path, *arguments: object, rule: Source | None = None) -> None:
    """Run the compiler. An interrupted run leaves no output."""
    unfinished = output.with_name(f"unfinished-{os.getpid()}")
    flags = (*FLAGS, *HEADER_UNIT) if toolchain.has_header_units else FLAGS
    command = [*toolchain.compile, *flags, *arguments, "-o", unfinished]
    text = rule.text + REGISTRATION if rule else ""
    status, _, printed = run_program("The compiler", command, text, TIMEOUT, output.parent)
    if status:
        raise _compile_error(printed, rule)
    if unfinished.exists():  # a header unit goes to a place of the compiler's choosing
        unfinished.replace(output)


def _compile_error(printed: str, rule: Source | None) -> Error:
    """The compiler's first error, at the line of the rule that has it or that led to it."""
    complaint = COMPLAINT.search(printed)
    if complaint is None or rule is None:
        return Error(f"the C++ compiler failed: {printed.strip()[-1000:]}")
    line_start = printed.rfind("\n", 0, complaint.start()) + 1
    if printed.startswith("dagkit:", line_start) and "end of input" not in complaint[1]:
        return Error(f"{rule.name} must define `{SIGNATURE}`")
    leading_there = list(USERS_LINE.finditer(printed, 0, complaint.start()))
    place = leading_there[-1] if leading_there else USERS_LINE.search(printed)
    return Error(complaint[1], place and Position(rule, int(place[1]), int(place[2])))


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]
