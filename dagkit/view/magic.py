"""`%%dagkit`: explore the IR in a notebook cell."""

import shlex
from collections.abc import Callable
from typing import Any


def register(shell: Any, explore: Callable[..., Any]) -> None:
    def dagkit(line: str, cell: str) -> Any:
        """Explore the IR in this cell.

            %%dagkit cse store_retval_elim=off target=nvptx phase=combine llvm

        A bare name is a switch to offer, `llvm` puts real LLVM beside dagkit, and NAME=VALUE is
        any keyword of `dagkit.explore`.
        """
        words = [word.lstrip("-") for word in shlex.split(line)]
        pairs = (word.split("=", 1) for word in words if "=" in word)
        keywords = {"llvm": "llvm" in words} | {name: _value(text) for name, text in pairs}
        switches = [word for word in words if "=" not in word and word != "llvm"]
        return explore(cell, switches or None, **keywords)

    shell.register_magic_function(dagkit, "cell", "dagkit")


def _value(text: str) -> Any:
    truths = {"on": True, "true": True, "off": False, "false": False}
    return int(text) if text.isdecimal() else truths.get(text.lower(), text)
