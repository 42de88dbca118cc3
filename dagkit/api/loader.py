"""`--load mine.py`: the rules, lowerings, patterns and targets that a Python file defines."""

import importlib.util
import sys
import traceback
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from dagkit.dag.patterns import Pattern
from dagkit.dag.rule import Rule
from dagkit.errors import Error
from dagkit.targets.base import Target

_TABLES = {"rules": Rule, "lowerings": Rule, "type_lowerings": Rule, "patterns": Pattern}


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
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f", line {frame.lineno}" for frame in frames if frame.filename == spec.origin]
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
        found = _definitions(path, names)
        known_bits = _check_known_bits(f"{path}: known_bits", names.get("known_bits", {}))
        if not any(found.values()) and "known_bits" not in names:
            raise Error(f"{path} defines no rule, no target, and no `lowerings`, `patterns` or `known_bits`")
        keywords |= {name: things + keywords.get(name, []) for name, things in found.items()}
        keywords["known_bits"] = keywords.get("known_bits", {}) | known_bits
    return keywords


def _definitions(path: Path, names: dict[str, Any]) -> dict[str, list[Any]]:
    """For each keyword, the list of that name or else whatever is of its kind. A target keeps its own."""
    classes = [value for value in names.values() if isinstance(value, type) and issubclass(value, Target)]
    targets = [target for target in reversed(classes) if not target.__module__.startswith("dagkit.")]
    taken = []
    for target in targets:
        _check_known_bits(f"{path}: {target.__name__}.known_bits", target.known_bits)
        for table, kind in _TABLES.items():
            taken += _check_table(f"{path}: {target.__name__}.{table}", getattr(target, table), kind)

    found: dict[str, list[Any]] = {"targets": targets}
    for keyword in ("lowerings", "rules", "patterns"):
        kind = _TABLES[keyword]
        of_its_kind = [value for value in names.values() if isinstance(value, kind)]
        listed = names.get(keyword, [] if keyword == "lowerings" else of_its_kind)
        listed = _check_table(f"{path}: {keyword}", [listed] if isinstance(listed, kind) else listed, kind)
        found[keyword] = [entry for entry in listed if entry not in taken]
        taken += listed
    return found


def _check_table(name: str, table: Any, kind: type) -> list[Any]:
    maker = '@dagkit.rule("opcode")' if kind is Rule else "dagkit.backend.pattern"
    if isinstance(table, kind) or not isinstance(table, list | tuple):
        raise Error(f"{name} must be a list of what {maker} makes, not a {type(table).__name__}")
    for entry in table:
        if not isinstance(entry, kind):
            shown = getattr(entry, "__name__", repr(entry)[:60])
            raise Error(f"{name}: {shown} is not a {kind.__name__.lower()}; {maker} makes one")
    return list(table)


def _check_known_bits(name: str, table: Any) -> dict[str, Any]:
    if not isinstance(table, Mapping) or not all(map(callable, table.values())):
        raise Error(f'{name} must give a function for each opcode, as in {{"abs": my_function}}')
    return dict(table)
