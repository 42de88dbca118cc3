"""`--load mine.py`: the rules, lowerings, patterns and targets that a Python file defines."""

import importlib.util
import sys
import traceback
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from dagkit.dag.patterns import Pattern
from dagkit.dag.rule import Rule
from dagkit.errors import Error
from dagkit.targets.base import Target


def import_file(path: Path) -> ModuleType:
    """Run a file as a module. It can import the files beside it."""
    spec = importlib.util.spec_from_file_location(f"loaded_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        hint = "; a C++ rule needs --llvm" if path.suffix == ".cpp" else ""
        raise Error(f"there is no Python file {path} to load{hint}")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {each.lineno}" for each in frames if each.filename == spec.origin]
        cause = error.cause if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        raise Error(f"{path}{''.join(lines[-1:])}: {cause}") from error
    finally:
        sys.path.pop()
    return module


def load(paths: Sequence[Path]) -> dict[str, Any]:
    """The files' definitions, as keywords of `compile`. A later file's go first."""
    keywords: dict[str, Any] = {}
    for path in paths:
        names = vars(import_file(path))
        found = _definitions(names)
        if not any(found.values()) and "known_bits" not in names:
            raise Error(f"{path} defines no rule, no target, and no `lowerings`, `patterns` or `known_bits`")
        keywords |= {name: things + keywords.get(name, []) for name, things in found.items()}
        keywords["known_bits"] = keywords.get("known_bits", {}) | names.get("known_bits", {})
    return keywords


def _definitions(names: dict[str, Any]) -> dict[str, list[Any]]:
    """For each keyword, the list of that name or else whatever is of its kind. A target keeps its own."""
    classes = [each for each in names.values() if isinstance(each, type) and issubclass(each, Target)]
    found = {"targets": [each for each in reversed(classes) if not each.__module__.startswith("dagkit.")]}
    tables = ("rules", "lowerings", "type_lowerings", "patterns")
    taken = [each for target in found["targets"] for table in tables for each in getattr(target, table)]
    for keyword, kind in (("lowerings", ()), ("rules", Rule), ("patterns", Pattern)):
        listed = names.get(keyword, [each for each in names.values() if isinstance(each, kind)])
        listed = listed if type(listed) in (list, tuple) else [listed]
        found[keyword] = [each for each in listed if each not in taken]
        taken += listed
    return found
