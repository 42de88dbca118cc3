"""The `dagkit` command: it finds the subcommand, and turns a refusal into a message."""

import atexit
import gc
import sys
from collections.abc import Callable, Sequence
from typing import Any

from dagkit.cli.auditing import audit
from dagkit.cli.compiling import llc, opt, run, toolchain
from dagkit.cli.course import grade, lab
from dagkit.cli.flags import parse
from dagkit.cli.viewing import view
from dagkit.errors import Error

# Each may give an exit status.
COMMANDS: Sequence[Callable[[Any], int | None]] = (llc, opt, run, view, audit, lab, grade, toolchain)


def main(words: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # or Python would search all of a compilation for cycles, just to exit
    commands = {command.__name__: command for command in COMMANDS}
    name, *rest = (sys.argv[1:] if words is None else words) or ["--help"]
    summaries = (f"  {command.__name__:9} {command.__doc__}" for command in commands.values())
    usage = "\n".join(["usage: dagkit COMMAND [--help]\n", *summaries])
    if name in ("-h", "-help", "--help"):
        print(usage)
        return 0
    try:
        if name not in commands:
            raise Error(f"unknown command '{name}'\n{usage}")
        return commands[name](parse(name, commands[name].__doc__, rest)) or 0
    except Error as error:
        print(error if error.position else f"dagkit: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        print(f"dagkit: error: {error}", file=sys.stderr)
        return 1
