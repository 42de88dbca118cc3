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
from dagkit.dag.target import Target
from dagkit.errors import Error


def import_file(path: Path) -> ModuleType:
    """Run a file as a module. It can import the files beside it."""
    spec = importlib.util.spec_from_file_location(f"loaded_{path.stem}", path)
    if spec is None or spec.loader is None or not path.is_file():
        raise Error(f"there is no Python file {path} to load")
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    sys.path.append(str(path.resolve().parent))
    try:
        spec.loader.exec_module(module)
    except Exception as error:
        lines = [
            each.lineno for each in traceback.extract_tb(error.__traceback__) if each.filename == spec.origin
        ]
        cause = error.cause if isinstance(error, Error) else f"{type(error).__name__}: {error}"
        raise Error(f"{path}{f', line {lines[-1]}' if lines else ''}: {cause}") from error
    finally:
        sys.path.pop()
    return module


def load(paths: Sequence[Path]) -> dict[str, Any]:
    """The files' definitions, as keywords of `compile`. A later file's go first."""
    keywords: dict[str, Any] = {}
    for path in paths:
        for name, found in _definitions(path).items():
            keywords[name] = (
                keywords.get(name, {}) | found if name == "known_bits" else found + keywords.get(name, [])
            )
    return keywords


def _definitions(path: Path) -> dict[str, Any]:
    """What belongs to one of the file's targets stays with that target."""
    names = vars(import_file(path))
    targets = [each for each in names.values() if _is_own_target(each)][::-1]  # a subclass before its base
    tables = ("rules", "lowerings", "type_lowerings", "patterns")
    taken = {id(each) for target in targets for table in tables for each in getattr(target, table)}

    def chosen(name: str, kind: type | tuple[()]) -> list[Any]:
        """The list of this name or, without one, whatever is of this kind."""
        listed = names.get(name, [each for each in names.values() if isinstance(each, kind)])
        free = [
            each for each in (listed if type(listed) in (list, tuple) else [listed]) if id(each) not in taken
        ]
        taken.update(map(id, free))
        return free

    found = {
        "targets": targets,
        "lowerings": chosen("lowerings", ()),
        "rules": chosen("rules", Rule),
        "patterns": chosen("patterns", Pattern),
        "known_bits": names.get("known_bits", {}),
    }
    if not any(found.values()):
        raise Error(f"{path} defines no rule, no target, and no `lowerings`, `patterns` or `known_bits`")
    return found


def _is_own_target(thing: Any) -> bool:
    return (
        isinstance(thing, type) and issubclass(thing, Target) and not thing.__module__.startswith("dagkit.")
    )
