"""Small functions on which dagkit's integer rules fire, and look-alikes on which they must not."""

import re

from dagkit.ir.parser import parse
from dagkit.ir.source import read

SHIFTS, LOGIC = ("shl", "lshr", "ashr"), ("and", "or", "xor")
BINARY = ("add", "sub", "mul", "udiv", "urem", "sdiv", "srem", *LOGIC, *SHIFTS)
SATURATING = [f"{sign}{name}.sat" for sign in "su" for name in ("add", "sub", "shl")]
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
ARMS = (("%x", 0), ("%x", 1), (0, "%x"), (1, "%x"), ("%x", "%y"))

# $N is a narrower type than $T. `|` ends a line.
FOR_COMBINES = [
    *(f"%r = {name} $T %x, {other}" for name in BINARY for other in (0, 1, -1, 4, 7, "%x", "%y", "undef")),
    *(f"%r = {name} $T {first}, {second}" for name in BINARY for first, second in ((-7, 3), (3, "%x"))),
    *(f"%r = {name} $T %x, {divisor}" for name in ("udiv", "urem") for divisor in (3, 10, 100, -3)),
    *(
        f"%a = {name} $T %x, 3|%r = {name} $T %a, {c}"
        for name in ("add", "mul", *LOGIC, *SHIFTS)
        for c in (2, 4, 5)
    ),
    "%a = add nsw $T %x, 100|%r = add nsw $T %a, 100",
    "%a = xor $T %x, 3|%r = add $T %a, 5",
    "%r = add nuw $T 3, %x",
    *(
        f"%a = {inner} $T %x, %y|%r = {outer} $T {operands}"
        for inner in ("add", "sub")
        for outer in ("add", "sub")
        for operands in ("%a, %x", "%a, %y", "%y, %a", "%a, %z")
    ),
    *(f"%a = lshr $T %x, 4|%r = and $T %a, {c}" for c in (7, 127)),
    "%a = shl $T %x, 2|%r = and $T %a, -4",
    *(f"%a = {a} i2 %x to $N|%r = {b} $N %a to $T" for a in ("zext", "sext") for b in ("zext", "sext")),
    *(f"%a = {name} i2 %x to $T|%r = trunc $T %a to $N" for name in ("zext", "sext")),
    *(f"%a = trunc $T %x to $N|%r = {name} $N %a to $T" for name in ("zext", "sext")),
    *(f"%s = ashr $T %x, {c}|%a = trunc $T %s to $N|%r = sext $N %a to $T" for c in (3, "$HALF")),
    *(f"%r = icmp {name} $T 5, %x" for name in PREDICATES),
    *(f"%a = icmp {name} $T %x, %y|%r = xor i1 %a, true" for name in PREDICATES),
    "%r = icmp slt $T -1, 5",
    *(f"%r = select i1 {c}, $T %x, $T %y" for c in ("true", "false", "undef", "%c")),
    *(f"%r = select i1 %c, $T {a}, $T {b}" for a, b in (("%x", "%x"), ("undef", "%x"), ("%x", "undef"))),
    *(f"%a = icmp ult $T %x, %y|%r = select i1 %c, {arms}" for arms in ("i1 %a, i1 false", "i1 true, i1 %a")),
    "%r = sext $N undef to $T",
    "%r = trunc $T undef to $N",
]
FOR_EXPANSIONS = [
    *(f"%r = {name} $T %x, %y" for name in BINARY),
    *(f"%r = {name} $T %x, $HALF" for name in SHIFTS),
    *(
        f"%r = call $T @llvm.{name}.$T($T %x, $T %y)"
        for name in ("smin", "smax", "umin", "umax", *SATURATING)
    ),
    *(f"%r = call i8 @llvm.{name}.i8.$T($T %x, $T %y)" for name in ("scmp", "ucmp")),
    *(f"%r = call $T @llvm.{name}.$T($T %x, i1 0)" for name in ("abs", "ctlz", "cttz")),
    *(f"%r = call $T @llvm.{name}.$T($T %x)" for name in ("ctpop", "bswap", "bitreverse")),
    *(f"%r = call $T @llvm.{name}.$T($T %x, $T %y, $T %z)" for name in ("fshl", "fshr")),
    *(
        f"%r = call {{$T, i1}} @llvm.{sign}{name}.with.overflow.$T($T %x, $T %y)"
        for sign in "su"
        for name in ("add", "sub", "mul")
    ),
    *(f"%c = icmp {name} $T %x, %y|%r = select i1 %c, $T %x, $T %z" for name in ("eq", "slt", "uge")),
    *(f"%a = trunc $T %x to $N|%r = {name} $N %a to $T" for name in ("zext", "sext")),
    *(f"%r = {name} $N %x to $T" for name in ("zext", "sext")),
    "%r = freeze $T %x",
]
# Odd widths, and shapes that only a rule without one of its conditions would change.
LOOK_ALIKES = [
    *(
        f"%r = call {t} @llvm.{name}.{t}({t} %x, {t} %y, {t} %z)"
        for name in ("fshl", "fshr")
        for t in ("i1", "i2", "i6")
    ),
    *(
        f"%r = call {{{t}, i1}} @llvm.umul.with.overflow.{t}({t} %x, {t} %y)"
        for t in ("i32", "i33", "i63", "i64")
    ),
    *(
        f"%r = call {t} @llvm.{name}.{t}({t} %x)"
        for name in ("bswap", "bitreverse", "ctpop")
        for t in ("i32", "i64")
    ),
    *(f"%r = call {t} @llvm.ctlz.{t}({t} %x, i1 0)" for t in ("i24", "i16")),
    "%r = call i6 @llvm.bitreverse.i6(i6 %x)",
    *(f"%r = select i1 %c, {t} {a}, {t} {b}" for t in ("i1", "i2") for a, b in ARMS),
    *(f"%a = icmp ult $T %x, %y|%r = xor i1 %a, {other}" for other in ("false", "%c")),
    *(f"%r = {name} i16 %x, {divisor}" for name in ("udiv", "urem") for divisor in (2, 3, 7, 19)),
    "%r = call {$T, i1} @llvm.uadd.with.overflow.$T($T 200, $T 100)",
]


def function(template, bits):
    """The template at one width, or None if it has none there."""
    body = template.replace("|", "\n").replace("$T", f"i{bits}").replace("$N", f"i{bits // 2}")
    body = body.replace("$HALF", str(bits // 2))
    if "bswap.i8" in body:
        return None
    arguments, type = {}, ""
    for new_type, name in re.findall(r"(?<![.\w])(i\d+)\b|(%[cxyz])\b", body):
        type = new_type or type
        if name and f"{name} =" not in body:
            arguments.setdefault(name, type)
    head = f"@f({', '.join(f'{type} {name}' for name, type in arguments.items())})"
    result = [*parse(read(f"define void {head} {{ {body}\nret void }}")).definitions[0].instructions()][
        -2
    ].type
    return f"define {result} {head} {{\n{body}\nret {result} %r\n}}"
