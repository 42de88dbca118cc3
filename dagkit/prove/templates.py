"""A template such as "%r = sdiv $T %x, $C", filled in with types and constants, and its look-alikes."""

import math
import random
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import product
from typing import NamedTuple

from dagkit.errors import Error
from dagkit.ir.parser import parse
from dagkit.ir.source import read
from dagkit.ops import from_float, mask, signed, to_float

FLOAT_TYPES = {32: "float", 64: "double"}
_TYPE = r"<\d+ x \w+>|(?<![\w.%])(?:i\d+|float|double|ptr)\b"
_WORDS = re.compile(rf"(?P<type>{_TYPE})|(?P<name>%[-\w.]+)(?P<defined>\s*=)?|\$(?P<constant>\w+)")
_FLOATS = (0.0, 1.0, 2.0, 0.5, 3.0, 4.0, 0.25, 0.1, 10.0, 2.0**24, 2.0**127, 2.0**-126, 1e-45, math.inf)

Constant = int | float


class Case(NamedTuple):
    heading: str  # of its line in the report
    body: str  # the template, with its type filled in
    type: str  # what $T stands for, if there is one
    constants: dict[str, Constant]  # what $C and $D stand for
    change: str = ""  # how a look-alike differs from the template

    @property
    def function(self) -> str:
        """The IR, in which the function is called @template."""
        text = _as_function(self.body)[0]
        for name, value in self.constants.items():
            spelled = f"0x{from_float(value, 64):016X}" if isinstance(value, float) else str(value)
            text = text.replace(name, spelled)
        return text

    def __str__(self) -> str:
        filling = [f"$T = {self.type}"] * bool(self.type)
        filling += [f"{name} = {value}" for name, value in self.constants.items()]
        return ", ".join(filter(None, [*filling, self.change])) or "the template"


def integers(bits: int) -> list[int]:
    """All of them if there are few. Otherwise shift amounts, what lies near a power of two, and others."""
    draw = random.Random(bits)
    near = [sign * ((1 << k) + step) for k in range(bits) for step in (-1, 0, 1) for sign in (1, -1)]
    others = [draw.getrandbits(draw.randint(8, bits)) for _ in range(16)] if bits > 8 else range(1 << bits)
    chosen = {signed(number & mask(bits), bits) for number in (*range(bits + 2), *near, *others)}
    return sorted(chosen, key=lambda number: (abs(number), number < 0))


def floats(bits: int) -> list[float]:
    """Zeros, powers of two, some that are none, the ends of the range, infinities and a NaN."""
    exact = [to_float(from_float(number, bits), bits) for number in _FLOATS]
    return [*(sign * number for number in exact for sign in (1, -1)), math.nan]


def _integer_pairs(widths: Sequence[int]) -> Iterable[tuple[int, ...]]:
    """There are too many: take the pairs of the edges, and two partners for each constant."""
    draw, (first, second) = random.Random(0), map(integers, widths)

    def partner(c: int) -> int:
        return draw.choice(
            [c, ~c, -c, c + 1, 2 * c, draw.choice(first + second), draw.randrange(min(widths))]
        )

    edges = ([0, 1, 2, 3, 4, 6, n // 2, n - 1, -1, -2, mask(n - 1), -1 << (n - 1)] for n in widths)
    pairs = [*product(*edges), *((c, partner(c)) for c in first), *((partner(d), d) for d in second)]
    return dict.fromkeys(tuple(signed(c & mask(n), n) for c, n in zip(pair, widths)) for pair in pairs)


def _choices(types: Sequence[str]) -> tuple[list[tuple[Constant, ...]], str]:
    """The constants of these types that are tried together, and how the report counts them."""
    widths = [int(type[1:]) for type in types if type.startswith("i")]
    if len(widths) == 2:
        choices: list[tuple[Constant, ...]] = list(_integer_pairs(widths))
    else:
        pools = [
            integers(int(x[1:])) if x.startswith("i") else floats(32 if x == "float" else 64) for x in types
        ]
        choices = list(product(*(pool[:12] if len(types) == 2 else pool for pool in pools)))
    is_all = len(widths) == len(types) and len(choices) == 1 << sum(widths)
    count = f"all {len(choices)}" if is_all else str(len(choices))
    return choices, ["no constants", f"{count} constants", f"{count} pairs of constants"][len(types)]


def _uses(body: str, of_results: bool = False) -> Iterator[tuple[re.Match[str], str]]:
    """Each argument and constant where it is used, with its type. A name's type comes before it.

    `of_results` adds the uses of what the template's own instructions give.
    """
    type, defined = "", set()
    for word in _WORDS.finditer(body):
        type = word["type"] or type
        if word["defined"]:
            defined.add(word["name"])
        elif not word["type"] and (of_results or word["name"] not in defined):
            yield word, type


@lru_cache(maxsize=256)
def _as_function(body: str) -> tuple[str, dict[str, str]]:
    """The instructions as a function, and the type of each constant."""
    arguments, constants = dict[str, str](), dict[str, str]()
    for word, type in _uses(body):
        if word["name"]:
            arguments.setdefault(word["name"], type)
        elif word["constant"] in ("C", "D") and (type.startswith("i") or type in FLOAT_TYPES.values()):
            constants.setdefault(word[0], type)
        else:
            raise Error(f"a template has $T for a type, and $C and $D for numbers: not {word[0]} here")
    defined = [word["name"] for word in _WORDS.finditer(body) if word["defined"]]
    if not defined or re.search(r"(?<![%.])\b(define|ret|br) ", body):
        raise Error('a template is a few instructions without `ret`, such as "%r = sdiv $T %x, $C"')
    head = f"@template({', '.join(f'{type} {name}' for name, type in arguments.items())}) {{ template.entry:"
    trial = f"define void {head}\n{body}\nret void }}"
    for name, type in constants.items():
        trial = trial.replace(name, "1" if type.startswith("i") else "1.0")
    instructions = parse(read(trial)).definitions[0].instructions()
    result = next(instruction for instruction in instructions if str(instruction) == defined[-1])
    return f"define {result.type} {head}\n{body}\nret {result.type} {result} }}", dict(
        sorted(constants.items())
    )


def _with_type(template: str, types: Sequence[str]) -> tuple[str, str]:
    """The first of these types with which the template is valid IR, and the template with it."""
    errors = []
    for type in types:
        suffix = {"float": "f32", "double": "f64"}.get(type, type)  # in the name of an intrinsic
        body = template.replace(".$T", f".{suffix}").replace("$T", type)
        try:
            _as_function(body)
            return type, body
        except Error as error:
            errors.append(error)
    raise errors[0]


def cases(template: str, widths: Iterable[int | str]) -> tuple[list[Case], list[str]]:
    """Every filling of the template, and a note for each width at which it is no valid IR."""
    template = re.sub(r"(?<=\S) *;(?= *%[-\w.]+ *=)", "\n", template)  # as a comment, it would hide the rest
    template = re.sub(";.*", "", template)
    candidates = [[""]]
    if "$T" in template:
        candidates = [
            [x] if isinstance(x, str) else [f"i{x}", *filter(None, [FLOAT_TYPES.get(x)])] for x in widths
        ]
    found, left_out = list[Case](), dict[str, Error]()
    for types in candidates:
        try:
            type, body = _with_type(template, types)
        except Error as error:
            left_out[types[0]] = error
            continue
        constants = _as_function(body)[1]
        choices, counted = _choices(list(constants.values()))
        heading = f"{type or 'as written'}, {counted}"
        found += [Case(heading, body, type, dict(zip(constants, choice))) for choice in choices]
    if not found:
        raise list(left_out.values())[-1]
    if any(case.type in FLOAT_TYPES.values() for case in found):
        return found, []  # of course it is no IR for integers
    return found, [f"{type}: left out, since {error.cause}" for type, error in left_out.items()]


def look_alikes(case: Case) -> Iterator[Case]:
    """The case with one use of a repeated value or constant changed. A rule may forget to compare them."""
    uses = list(_uses(case.body, of_results=True))
    for word, type in uses:
        if sum(other[0] == word[0] for other, _ in uses) > 1:
            other = f"{word[0]}.other" if word["name"] else _another(case.constants[word[0]], type)
            body = case.body[: word.start()] + other + case.body[word.end() :]
            start = case.body.rfind("\n", 0, word.start()) + 1
            line = body[start:].partition("\n")[0].strip()
            yield case._replace(heading="look-alikes", body=body, change=f"on the look-alike `{line}`")


def _another(constant: Constant, type: str) -> str:
    if isinstance(constant, float):
        return "2.0" if constant == 1 else "1.0"
    bits = int(type[1:])
    return str(signed((constant ^ 1) & mask(bits), bits))
