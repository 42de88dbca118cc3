"""The exercises of "A target of your own". Each borrows from the finished target what it does not ask for."""

import re
from functools import cache
from typing import Any

from dagkit import Error, compile
from dagkit.api.loader import import_file
from dagkit.backend import Pattern, Value
from dagkit.course import Wrong, exercise, require_rule
from dagkit.course.machinery.judging import guarded
from dagkit.course.machinery.lab import COURSE
from dagkit.course.machinery.trials import Trials, arithmetic, function, require_fired, require_function
from dagkit.llvm.runner import Flags, run_llvm
from dagkit.view import show

rv32 = import_file(COURSE / "notebooks" / "rv32.py")
_TEXT = (COURSE / "notebooks" / "rv32-functions.ll").read_text("utf-8")
_DEFINITIONS = re.findall(r"(?ms)^(define .*?@(\w+).*?^}\n)", _TEXT)
# Each function alone, after its own static variables.
FUNCTIONS = {name: "".join(re.findall(rf"(?m)^@{name}\..*\n", _TEXT)) + ir for ir, name in _DEFINITIONS}
_WORDS = """@words = external global [1030 x i32]
@middle = global ptr getelementptr (i8, ptr @words, i32 2060)
"""
_PREDICATES = ("eq", "ne", "slt", "sgt", "sle", "sge", "ult", "ugt", "ule", "uge")
_COMPARISONS = [f"icmp {test} i32 {pair}" for test in _PREDICATES for pair in ("%x, %y", "%y, %x")]


def progress(patterns: list[Any], lowerings: list[Any] = []) -> show.Shown:  # noqa: B006
    """A table of how each C function fares with these patterns. Blanks among them are left out."""
    patterns = [pattern for pattern in patterns if pattern is not ...]
    rows = []
    for name, source in FUNCTIONS.items():
        rows.append((name, *_outcome(source, patterns, lowerings), _llvm_counts().get(name, "?")))
    return show.table(["function", "with your target", "instructions", "LLVM 22"], rows)


def _outcome(source: str, patterns: list[Any], lowerings: list[Any]) -> tuple[str, int | str]:
    try:
        with guarded(lowerings) as watched:
            result = compile(source, rv32.Bare, patterns=patterns, lowerings=watched)
    except NotImplementedError:
        return "waits for an exercise", ""
    except Error as error:
        missing = re.search(r"(\w+) on rv32 \(Cannot select", error.cause)
        return f"Cannot select {missing[1]}" if missing else error.cause.partition("\n")[0], ""
    result.patterns = result.lowerings = ()  # only the function is judged here, not each of these
    verdict = result.check(count=8)
    return "✓ runs right" if verdict.ok else f"✗ {verdict!r}".partition("\n")[0], result.stats["instructions"]


@cache
def _llvm_counts() -> dict[str, int]:
    bodies = re.findall(r"(?ms)^(\w+):(.*?)^\.Lfunc_end", run_llvm(_TEXT, Flags(rv32.RV32)).asm)
    return {name: len(re.findall(r"(?m)^\t[a-z]", body)) for name, body in bodies}


def _judge(sources: list[str], answer: Any, model: list[Pattern]) -> Trials:
    """The answer takes the place of the `model` patterns of the finished target, and must do as well."""
    if type(answer) not in (list, tuple):
        raise Wrong("The answer here is a list of patterns.")
    others = [pattern for pattern in rv32.RV32.patterns if pattern not in model]
    rest = type("Rest", (rv32.RV32,), {"patterns": others})
    trials = Trials("With your answer, this function does not do what its IR says.", count=16)
    for source in sources:
        result = compile(source, rest, patterns=answer)
        code = "\n".join(line.text for line in result.asm_lines if line.is_instruction or ":" in line.text)
        if refused := re.search("cannot be run: (.*)", repr(result.check(count=1))):
            raise Wrong(f"The machine cannot run this code. {refused[1]}.", source, code)
        trials.check(result)
        ours, best = result.stats["instructions"], compile(source, rest, patterns=model).stats["instructions"]
        if ours > best:
            raise Wrong(f"This runs right, but takes {ours} instructions where {best} will do.", source, code)
    return trials


def _patterns_for(*opcodes: str) -> list[Pattern]:
    return [pattern for pattern in rv32.RV32.patterns if pattern.opcodes[0] in opcodes]


def _giving_pairs(answer: Any, first: type, what: str) -> Any:
    """The answer, which must be a function that returns something of this type and a number."""

    def checked(argument: Any) -> Any:
        pair = require_function(answer, f"that returns {what}")(argument)
        if type(pair) not in (tuple, list) or list(map(type, pair)) != [first, int]:
            raise Wrong(f"Your function must return {what}, and it returns `{pair}`.")
        return pair

    return checked


def _binary(*lines: str) -> str:
    return function("i32 @f(i32 %x, i32 %y)", *lines, "ret i32 %r")


@exercise(
    "Each pattern is like the one for `add`, with another name, text and opcode.",
    "`srl` shifts zeros in and `sra` copies the sign. RISC-V's `div` and `rem` are the signed ones.",
)
def on_registers(answer: Any) -> str:
    """Write the patterns whose operands are two registers."""
    names = "add sub and or xor shl lshr ashr mul sdiv udiv srem urem"
    sources = [arithmetic("i32", f"%r = {name} %x, %y") for name in names.split()]
    for sign in "us":  # these need the high half of a product
        product = f"%p = call {{i32, i1}} @llvm.{sign}mul.with.overflow.i32(i32 %x, i32 %y)"
        sources.append(_binary(product, "%c = extractvalue {i32, i1} %p, 1", "%r = zext i1 %c to i32"))
    return f"Each operation takes one instruction. {_judge(sources, answer, rv32.ON_REGISTERS)}"


@exercise(
    "An instruction has 12 bits for a number, and takes them as signed: `imm(i32, 12)`.",
    'A pattern can be an operand alone: `pattern("LI", "addi {d}, zero, {0}", imm(i32, 12))`.',
)
def with_immediates(answer: Any) -> str:
    """Write the patterns for small constants, alone and as second operands."""
    numbers = (5, 2047, -2048, 2048, -2049, 4095)
    lines = [f"{name} %x, {n}" for name in ("add", "and", "or", "xor") for n in numbers]
    lines += [f"{name} %x, {n}" for name in ("shl", "lshr", "ashr") for n in (1, 31)]
    sources = [arithmetic("i32", f"%r = {line}") for line in lines]
    sources += [function("i32 @f()", f"ret i32 {n}") for n in numbers]
    too_far = ["%s = shl i32 %x, 32", "%t = sub i32 32, %y", "%c = icmp ult i32 %x, %y"]  # must assemble
    sources.append(_binary(*too_far, "%r = select i1 %c, i32 %s, i32 %t"))
    model = [rv32.SMALL_CONSTANT, *rv32.WITH_IMMEDIATES]
    return f"Your patterns match just where the number fits. {_judge(sources, answer, model)}"


@exercise(
    "`addi` takes its 12 bits as signed. So `low` must be from -2048 to 2047.",
    "If bit 11 is set, `low` is negative, and `lui` must make up for it. What is `(number - low) >> 12`?",
)
def large_constants(answer: Any) -> str:
    """Cut a 32-bit constant into the operands of `lui` and `addi`."""
    split = _giving_pairs(answer, int, "two numbers")
    numbers = (0x12345678, 0x12345FFF, 0x800, 0x7FFFF800, 0x80000000, 0xEDB88320, 0xFFFFF7FF, 0xFFFFF800)
    sources = [function("i32 @f()", f"ret i32 {n}  ; {n:#010x}") for n in numbers]
    trials = _judge(sources, [rv32.large_constant(split)], [rv32.large_constant(rv32.split)])
    return f"Where `low` is negative, your `high` is one larger to make up for it. {trials}"


@exercise(
    "There are five loads. `touches(8, is_signed=True)` goes with `lb`, and `touches(8)` with `lbu`.",
    "A store's operands are the value, the base and the offset, so its text is `sw {0}, {2}({1})`.",
)
def loads_and_stores(answer: Any) -> str:
    """Write the patterns for memory."""
    bodies = [["%r = load i32, ptr %p"], ["store i32 %x, ptr %p", "%r = add i32 %x, 1"]]
    for type in ("i8", "i16"):
        bodies += [[f"%v = load {type}, ptr %p", f"%r = {how} {type} %v to i32"] for how in ("zext", "sext")]
        bodies.append([f"%v = trunc i32 %x to {type}", f"store {type} %v, ptr %p", "%r = add i32 %x, 1"])
    field = "%p = getelementptr i8, ptr %start, i32 12"
    sources = [function("i32 @f(ptr %start, i32 %x)", field, *body, "ret i32 %r") for body in bodies]
    return f"Every width works. {_judge(sources, answer, _patterns_for('load', 'store'))}"


@exercise(
    'Test for `address.opcode == "add"`, and then whether its second operand has a `.constant`.',
    "`.constant` is unsigned. `signed(0xFFFFFFFC, 32)` gives -4, which fits.",
    "An offset that does not fit 12 bits must stay in the `add`: return `address, 0`.",
)
def offsets(answer: Any) -> str:
    """Fold a constant offset into a load or a store."""
    mode = rv32.address_mode(_giving_pairs(answer, Value, "a value and a number"))
    offsets = ("0", "8", "-4", "2044", "-2048", "2048", "-2052", "%i")
    start = ["%middle = load i32, ptr @middle", "%i = and i32 %x, 28"]
    end = ["%p = inttoptr i32 %address to ptr", "%r = load i32, ptr %p"]
    addresses = [[f"%address = add i32 %middle, {offset}"] for offset in offsets]
    addresses.append(["%address = and i32 %middle, -16"])
    for opcode in ("or", "xor", "sub"):  # the base may have bit 2 set, so none of these adds 4
        addresses.append(["%base = add i32 %middle, %i", f"%address = {opcode} i32 %base, 4"])
    sources = [_WORDS + _binary(*start, *address, *end) for address in addresses]
    trials = _judge(sources, list(rv32.loads_and_stores(mode)), _patterns_for("load", "store"))
    return f"Every offset that fits becomes part of the load. {trials}"


@exercise(
    "a > b is b < a: swap `{0}` and `{1}`. a >= b is not a < b: add a line, `xori {d}, {d}, 1`.",
    "Start with `xor`. Unsigned, a == b if `a ^ b` is below 1, and a != b if `zero` is below `a ^ b`.",
)
def comparisons(answer: Any) -> str:
    """Write a pattern for each of the ten integer condition codes."""
    sources = [_binary(f"%c = {test}", "%r = zext i1 %c to i32") for test in _COMPARISONS]
    return f"All ten conditions work. {_judge(sources, answer, _patterns_for('setcc'))}"


@exercise(
    'A tree in a tree: `op("brcond", ch, op("setcc", i32, r, r, exactly("seteq")))`. The block is `{2}`.',
    "The first pattern that matches wins, so `BNEZ`, which takes any condition, must come last.",
)
def branches(answer: Any) -> str:
    """Write the patterns for conditional branches."""
    arms = ["br i1 %c, label %yes, label %no", "yes:", "ret i32 %x", "no:", "%r = xor i32 %x, 1"]
    sources = [_binary(f"%c = {test}", *arms) for test in (*_COMPARISONS, "trunc i32 %y to i1")]
    return f"The branches do their own comparing. {_judge(sources, answer, _patterns_for('brcond'))}"


@exercise(
    "The condition is 0 or 1. What are the bits of `-condition`?",
    "`b ^ ((a ^ b) & mask)` is `a` if the mask is all ones, and `b` if it is zero.",
    'Poison in the value not chosen must not spread. Write `a = a.apply("freeze")`, and so for `b`.',
)
def the_lowering(answer: Any) -> str:
    """Lower `select` to arithmetic."""
    lowering, trials = require_rule(answer), Trials(count=24, prove=True)
    for test in ("icmp slt i32 %x, %y", "trunc i32 %y to i1"):
        for arms in ("i32 %x, i32 %y", "i32 7, i32 %sum", "i32 %sum, i32 -1"):
            source = _binary(f"%c = {test}", "%sum = add nsw i32 %x, %y", f"%r = select i1 %c, {arms}")
            result = trials.check(compile(source, rv32.RV32, lowerings=[lowering]))
            require_fired(lowering, result, "The machine has no instruction for a select of `i32`.")
    return f"No select is left. {trials}"
