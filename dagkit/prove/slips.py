"""Slips in a rule's text that Python accepts, and that keep the rule from ever firing."""

import dis
from collections.abc import Collection, Iterator
from difflib import get_close_matches
from itertools import pairwise
from types import CodeType
from typing import Any

from dagkit.dag.rule import Rule
from dagkit.ir.values import PREDICATES
from dagkit.ops import INSTRUCTIONS, INTRINSICS, OPCODES, condition_code
from dagkit.targets.base import Target

CONDITION_CODES = {condition_code(name) for names in PREDICATES.values() for name in names.split()}


def slips(rule: Rule, target: Target) -> list[str]:
    """A sentence for each opcode that does not exist, and for each comparison that cannot hold."""
    code = getattr(rule.function, "__code__", None)
    names = [*rule.opcodes, *_compared_with("opcode", code)]
    found = [no_such_opcode(name, target) for name in names if isinstance(name, str)]
    for number in _compared_with("constant", code):
        if isinstance(number, int) and number < 0:
            unsigned = f"`{number} & node.type.ones`"
            found.append(f"`.constant` is unsigned, so it is never {number}: compare it with {unsigned}")
    return list(dict.fromkeys(filter(None, found)))


def no_such_opcode(name: str, target: Target) -> str:
    """What is wrong with the name of an opcode, if anything. Another target's own opcodes are let pass."""
    known: Collection[str] = [*OPCODES, *target.meanings]
    prefixes = {opcode.rpartition("::")[0] for opcode in known}
    if name in known or name.rpartition("::")[0] not in {*prefixes, "ISD"}:
        return ""
    if name.removeprefix("ISD::").lower() in CONDITION_CODES:
        return f"'{name}' is a condition code, not an opcode: it is the last operand of a 'setcc'"
    in_ir = INSTRUCTIONS.get(name) or INTRINSICS.get(name.removeprefix("llvm."))
    meant = in_ir.name if in_ir else name.removeprefix("ISD::")
    nearest = get_close_matches(meant, known, 1) or get_close_matches(meant.lower(), known, 1)
    return f"there is no opcode '{name}'" + "".join(f": did you mean '{opcode}'?" for opcode in nearest)


def _compared_with(attribute: str, code: CodeType | None) -> Iterator[Any]:
    """The constants that come straight after `.attribute`, or after a variable that was set to it."""
    holders = set()
    for first, second in pairwise(dis.get_instructions(code) if code else ()):
        is_read = first.opname == "LOAD_ATTR" and first.argval == attribute
        is_held = "LOAD_FAST" in first.opname and first.argval in holders
        if is_read and second.opname == "STORE_FAST":
            holders.add(second.argval)
        elif (is_read or is_held) and second.opname == "LOAD_CONST":
            yield from second.argval if isinstance(second.argval, tuple | frozenset) else [second.argval]
    for inner in code.co_consts if code else ():
        if isinstance(inner, CodeType):
            yield from _compared_with(attribute, inner)
