"""`dagkit.prove`: a rule's steps on a template, proved at each width and for many constants."""

import random
import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import product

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
_WORDS = re.compile(r"(?<![\w.%])(i\d+|float|double|ptr)\b|(%[-\w.]+)(\s*=)?|\$(\w+)")
Case = tuple[str, str, dict[str, int]]  # the type that $T stands for, the function, and its constants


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
    type, arguments, defined, widths = "", dict[str, str](), [], dict[str, int]()
    for new_type, name, is_defined, constant in _WORDS.findall(re.sub(";.*", "", body)):
        type = new_type or type
        if is_defined:
            defined.append(name)
        elif name and name not in defined:
            arguments.setdefault(name, type)
        elif constant:
            if constant not in ("C", "D") or not type.startswith("i"):
                raise Error(
                    f"a template has $T for a type and $C and $D for integers, but not ${constant} here"
                )
            widths.setdefault(f"${constant}", int(type[1:]))
    if not defined:
        raise Error('a template is a few instructions that give a value, such as "%r = sdiv $T %x, $C"')
    head = f"@template({', '.join(f'{type} {name}' for name, type in arguments.items())})"
    trial = re.sub(r"\$[CD]", "1", f"define void {head} {{\n{body}\nret void }}")
    result = [*parse(read(trial)).definitions[0].instructions()][-2]
    return f"define {result.type} {head} {{\n{body}\nret {result.type} {result} }}", dict(
        sorted(widths.items())
    )


def _cases(template: str, widths: Iterable[int], notes: list[str]) -> Iterator[Case]:
    template = re.sub(r"(?<=\S) *;(?= *%[-\w.]+ *=)", "\n", template)  # as a comment, it would hide the rest
    types = [f"i{bits}" for bits in widths] if "$T" in template else [""]
    for type in types:
        try:
            text, names = _function(template.replace("$T", type))
        except Error as error:
            notes.append(f"{type}: left out, since {error.cause}")
            if len(notes) == len(types):
                raise
            continue
        for choice in _choices(list(names.values())):
            yield type, text, dict(zip(names, choice))


def sweep(
    rules: Sequence[Rule],
    template: str,
    widths: Iterable[int],
    timeout: float,
    compile: Callable[[str], Compilation],
    progress: Callable[[Collection[Case]], Iterable[Case]],
) -> Proof:
    """Stop at the first refutation. Otherwise say how far the proofs reach, at each width."""
    deadline, work = time.monotonic() + timeout, int(WORK * min(max(timeout / TIMEOUT, 1), 1000))
    functions, notes, doubt, hint = [each.function for each in rules], list[str](), "", ""
    outcomes: dict[str, list[Proof | None]] = {}  # for each case at each type; None if no rule fired
    for type, text, chosen in progress(list(_cases(template, widths, notes))):
        case = ", ".join([f"$T = {type}"] * bool(type) + [f"{name} = {c}" for name, c in chosen.items()])
        where = f"with {case}" if case else "on the template"
        if time.monotonic() > deadline:
            doubt = f"the {timeout} seconds ran out {where}"
            break
        for name, constant in chosen.items():
            text = text.replace(name, str(constant))
        so_far = outcomes.setdefault(type, [])
        try:
            compilation = compile(text)
        except Unsupported as refusal:
            doubt = doubt or f"{where}, the target refuses it: {refusal.cause}"
            continue
        except Exception as error:
            error.add_note(f"This happened {where}.")
            raise
        fired = [index for index, step in enumerate(compilation.steps) if step.code in functions]
        stalls = sum(each is not None and each.reason == STALLED for each in so_far)
        proofs = dict(prove_steps(compilation, fired, work if stalls < PATIENCE else work // 30))
        for index, proof in proofs.items():
            if proof.status == "refuted":
                return proof._replace(reason=f"{compilation.steps[index].rule} is wrong {where}")
            doubt = doubt or ("" if proof else f"{where}, {proof.reason}")
        so_far.append(min(proofs.values(), key=bool, default=None))
        declined = [each.reason for each in compilation.missed if each.rule in (rule.name for rule in rules)]
        hint = hint or "; ".join(
            [slip for rule in rules for slip in slips(rule, compilation.target)] or declined[:1]
        )
    covered = (*(_coverage(type, each, template) for type, each in outcomes.items()), *notes)
    if doubt:
        return Proof("unknown", doubt, covered=covered)
    if any(map(any, outcomes.values())):
        return Proof("proved", "every step is right for all inputs, in these cases", covered=covered)
    return Proof("never fired", hint or "it changed no node of the template", covered=covered)


def _coverage(type: str, outcomes: list[Proof | None], template: str) -> str:
    fired, proved = len(outcomes) - outcomes.count(None), sum(map(bool, outcomes))
    names = [name for name in ("$C", "$D") if name in template]
    what = ["case", "constants", "pairs of constants"][len(names)]
    is_all = (
        len(names) == 1 and type == "i8" and len(outcomes) == 256 and re.search(r"\$T[^,]*, \$[CD]", template)
    )
    tried = f"{'all ' * bool(is_all)}{len(outcomes)} {what}"
    return f"{type or 'as written'}: {tried}; fired on {fired}, proved on {proved}"
