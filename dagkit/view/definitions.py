"""Finds the compiler's own source by name, so that a lesson need not know which file it is in."""

import inspect
import re
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any

from dagkit.errors import Error

PACKAGE = Path(__file__).parent.parent


def find_definition(name: str) -> Any:
    """The function, class or `Class.method` of this name."""
    outer = name.partition(".")[0]
    heading = re.compile(rf"^(def|class) {re.escape(outer)}\b", re.MULTILINE)
    files = [path for path in sorted(PACKAGE.rglob("*.py")) if heading.search(path.read_text("utf-8"))]
    modules = [".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts) for path in files]
    if len(modules) != 1:
        where = f"is in {' and '.join(modules)}: import one" if modules else "is not defined in dagkit"
        raise Error(f"'{outer}' {where}")
    return inspect.unwrap(attrgetter(name)(import_module(modules[0])))
