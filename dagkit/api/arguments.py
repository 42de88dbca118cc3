"""What callers pass to the Python interface, checked and brought into the form that the compiler takes."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from dagkit.dag.patterns import Pattern, opcodes_in
from dagkit.dag.rule import Rule
from dagkit.dag.target import Additions
from dagkit.dag.types import ValueType
from dagkit.errors import Error, Source
from dagkit.ir.parser import find_target_line
from dagkit.ir.source import read
from dagkit.patches.catalog import resolve_switches
from dagkit.prove.slips import no_such_opcode
from dagkit.targets import DEFAULT, Wanted, find_target
from dagkit.targets.base import Target

Input = str | os.PathLike[str] | Source


def as_source(source: Input) -> Source:
    return source if isinstance(source, Source) else read(source)


def make_target(
    source: Source,
    wanted: Wanted | None,
    *,
    opt_level: int = 2,
    cpu: str = "",
    features: str | Sequence[str] = "",
    record_lookups: bool = False,
    targets: Sequence[type[Target]] = (),
    **switches: Any,
) -> Target:
    if opt_level not in range(4):
        raise Error(f"opt_level is 0, 1, 2 or 3, not {opt_level!r}")
    if not isinstance(cpu or "", str):
        raise Error(f'cpu is a name, such as "sm_80", not {cpu!r}')
    if not isinstance(wanted or "", str | type):
        raise Error(f'target is a name or a triple, such as "nvptx", not {wanted!r}')
    features = comma_list("features", features)
    options = {**resolve_switches(switches), "opt_level": opt_level, "record_lookups": record_lookups}
    triple, position = (wanted, None) if wanted else find_target_line("triple", source)
    target, triple = find_target(triple or (targets[0] if targets else DEFAULT), position, targets)
    return target(triple, cpu, features, options)


def as_rules(given: Any) -> list[Rule]:
    rules = as_list(given)
    for rule in rules:
        if not isinstance(rule, Rule):
            name = getattr(rule, "__name__", repr(rule))
            raise Error(f'{name} is not a rule: put @dagkit.rule("opcode") above its definition')
    return rules


def as_additions(target: Target, rules: Any, lowerings: Any, known_bits: Any, patterns: Any) -> Additions:
    if not isinstance(known_bits, Mapping) or not all(map(callable, known_bits.values())):
        raise Error('known_bits takes a function for each opcode, as in known_bits={"abs": my_function}')
    _require_opcodes(target, known_bits, "known_bits")
    patterns = [patterns] if isinstance(patterns, Pattern) else as_list(patterns)
    for pattern in patterns:
        if not isinstance(pattern, Pattern):
            raise Error(f"patterns takes what dagkit.backend.pattern makes, not a {type(pattern).__name__}")
        _require_opcodes(target, opcodes_in(pattern.tree), f"the pattern {pattern.desc.name}")
    return Additions(as_rules(rules), as_rules(lowerings), dict(known_bits), patterns)


def _require_opcodes(target: Target, opcodes: Iterable[object], owner: str) -> None:
    for opcode in opcodes:
        if problem := no_such_opcode(str(opcode), target):
            raise Error(f"{owner}: {problem}")


def as_template_types(template: Any, widths: Any) -> list[int | str]:
    """What `$T` may stand for: widths, and types as the IR spells them."""
    given = [widths] if isinstance(widths, ValueType) else as_list(widths)
    if not (isinstance(template, str) and given and all(isinstance(x, int | str | ValueType) for x in given)):
        raise Error('prove takes a rule, a template such as "%r = sdiv $T %x, $C", and widths like [8, 32]')
    spellings = {"f32": "float", "f64": "double"}
    return [width if isinstance(width, int) else spellings.get(str(width), str(width)) for width in given]


def as_seconds(timeout: Any) -> float:
    if timeout is None:
        return math.inf
    if not isinstance(timeout, int | float) or not timeout >= 0:
        raise Error(f"timeout is a number of seconds, or None, not {timeout!r}")
    return timeout


def as_list(things: Any) -> list[Any]:
    """A list, from one thing or from several."""
    is_several = isinstance(things, Iterable) and not isinstance(things, str)
    return list(things) if is_several else [things]


def comma_list(what: str, names: Any) -> str:
    """Names with commas between, from such a text or from a list."""
    listed = as_list(names or "")
    if not all(isinstance(name, str) for name in listed):
        raise Error(f"{what} takes names, in a list or with commas between, not {names!r}")
    return ",".join(listed)


def choose(what: str, wanted: str | None, known: Sequence[str]) -> str:
    """The wanted name, or the first known one."""
    if not known:
        raise Error(f"there is no {what} here")
    if wanted is not None and wanted not in known:
        raise Error(f"unknown {what} '{wanted}'; choose from {', '.join(known)}")
    return known[0] if wanted is None else wanted
