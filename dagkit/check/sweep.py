"""`dagkit.prove`: a rule's steps on a template, proved at each width and for many constants."""

import random
import re
import time
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

from dagkit.check.prover import STALLED, WORK, Proof, prove_steps
from dagkit.check.slips import slips
from dagkit.compiler import Compilation
from dagkit.dag.rule import Rule
from dagkit.errors import Error, Unsupported
from dagkit.ir.parser import parse
from dagkit.ir.source import read
from dagkit.ops import mask, signed

TIMEOUT = 60  # seconds for a whole sweep. With more, the solver also works longer on each step
PATIENCE = 3  # after so many stalls at one width, the solver gives up sooner
_WORDS = re.compile(r"(<\d+ x \w+>|(?<![\w.%])(?:i\d+|float|double|ptr)\b)|(%[-\w.]+)(\s*=)?|\$(\w+)")


class Case(NamedTuple):
    heading: str  # of its line in the report
    function: str
    filling: dict[str, Any]  # what $T, $C and $D stand for


def constants(bits: int) -> list[int]:
    """All of them if there are few. Otherwise shift amounts, what lies near a power of two, and others."""
    rng = random.Random(bits)
    near = [sign * ((1 << k) + step) for k in range(bits) for step in (-1, 0, 1) for sign in (1, -1)]
    others = [rng.getrandbits(rng.randint(8, bits)) for _ in range(16)] if bits > 8 else range(1 << bits)
    chosen = {signed(each & mask(bits), bits) for each in (*range(bits + 2), *near, *others)}
    return sorted(chosen, key=lambda each: (abs(each), each < 0))


def _choices(widths: Sequence[int]) -> Iterable[tuple[int, ...]]:
    """Two constants have too many pairs: take those of the edges, and two partners for each constant."""
    if len(widths) < 2:
        return product(*map(constants, widths))
    rng, (first, second) = random.Random(0), map(constants, widths)

    def partner(c: int) -> int:
        return rng.choice([c, ~c, -c, c + 1, 2 * c, rng.choice(first + second), rng.randrange(min(widths))])

    edges = ([0, 1, 2, 3, 4, 6, n // 2, n - 1, -1, -2, mask(n - 1), -1 << n - 1] for n in widths)
    pairs = [*product(*edges), *((c, partner(c)) for c in first), *((partner(d), d) for d in second)]
    return dict.fromkeys(tuple(signed(c & mask(n), n) for c, n in zip(pair, widths)) for pair in pairs)


def _function(body: str) -> tuple[str, dict[str, int]]:
    """The instructions as a function, and the width of each constant. A name's type precedes it."""
    code = re.sub(";.*", "", body)
    type, arguments, defined, widths = "", dict[str, str](), [], dict[str, int]()
    for new_type, name, is_defined, constant in _WORDS.findall(code):
        type = new_type or type
        if is_defined:
            defined.append(name)
        elif name and name not in defined:
            arguments.setdefault(name, type)
        elif constant:
            if constant not in ("C", "D") or not type.startswith("i"):
                raise Error(f"a template has $T for a type, and $C and $D for integers: not ${constant} here")
            widths.setdefault(f"${constant}", int(type[1:]))
    if not defined or re.search(r"(?<![%.])\b(define|ret|br) ", code):
        raise Error('a template is a few instructions without `ret`, such as "%r = sdiv $T %x, $C"')
    head = f"@template({', '.join(f'{type} {name}' for name, type in arguments.items())}) {{ template.entry:"
    trial = parse(read(re.sub(r"\$[CD]", "1", f"define void {head}\n{body}\nret void }}")))
    result = next(each for each in trial.definitions[0].instructions() if str(each) == defined[-1])
    return f"define {result.type} {head}\n{body}\nret {result.type} {result} }}", dict(sorted(widths.items()))


def cases(template: str, widths: Iterable[int]) -> tuple[list[Case], list[str]]:
    """Every filling of the template, and a note for each width at which it is no valid IR."""
    template = re.sub(r"(?<=\S) *;(?= *%[-\w.]+ *=)", "\n", template)  # as a comment, it would hide the rest
    types, found, notes = [f"i{bits}" for bits in widths] if "$T" in template else [""], list[Case](), []
    for type in types:
        try:
            text, names = _function(template.replace("$T", type))
        except Error as error:
            notes.append(f"{type}: left out, since {error.cause}")
            if len(notes) == len(types):
                raise
            continue
        choices = list(_choices(list(names.values())))
        count = f"all {len(choices)}" if len(choices) == 1 << sum(names.values()) else len(choices)
        what = ["no constants", f"{count} constants", f"{count} pairs of constants"][len(names)]
        heading, filled = f"{type or 'as written'}, {what}", {"$T": type} if type else {}
        found += [Case(heading, text, filled | dict(zip(names, choice))) for choice in choices]
    return found, notes


def sweep(
    rules: Sequence[Rule], cases: Iterable[Case], compile: Callable[[str], Compilation], timeout: float
) -> Proof:
    """Stop at the first refutation. Otherwise say how far the proofs reach, at each width."""
    deadline, work = time.monotonic() + timeout, int(WORK * min(max(timeout / TIMEOUT, 1), 100))
    functions, doubt, hints = {each.function: each.name for each in rules}, "", list[str]()
    outcomes: dict[str, list[Proof]] = {}  # of the cases in which a rule fired
    for heading, text, filling in cases:
        where = ", ".join(f"{name} = {value}" for name, value in filling.items()) or "the template"
        so_far = outcomes.setdefault(heading, [])
        if time.monotonic() > deadline:
            doubt = f"the {timeout} seconds ran out at {where}"
            del outcomes[heading]
            break
        for name, value in filling.items():
            text = text.replace(name, str(value))
        try:
            result = compile(text)
        except Unsupported as refusal:
            doubt = doubt or f"with {where}, the target refuses it: {refusal.cause}"
            continue
        except Exception as error:
            error.add_note(f"This happened with {where}.")
            raise
        fired = [index for index, step in enumerate(result.steps) if step.code in functions]
        is_patient = sum(each.reason == STALLED for each in so_far) < PATIENCE
        proofs = dict(prove_steps(result, fired, work if is_patient else work // 10))
        for index, proof in proofs.items():
            if proof.status == "refuted":
                return proof._replace(reason=f"{result.steps[index].rule} is wrong with {where}")
            doubt = doubt or ("" if proof else f"with {where}, {proof.reason}")
        so_far += sorted(proofs.values(), key=bool)[:1]
        hints += [slip for rule in rules if not hints for slip in slips(rule, result.target)]
        hints += [each.reason for each in result.missed if each.rule in functions.values()]
    covered = tuple(f"{key}: fired on {len(x)}, proved on {sum(map(bool, x))}" for key, x in outcomes.items())
    if doubt:
        return Proof("unknown", doubt, covered=covered)
    if any(outcomes.values()):
        return Proof("proved", "every step is right for all inputs, in these cases", covered=covered)
    return Proof("never fired", hints[0] if hints else "it changed no node of the template", covered=covered)
