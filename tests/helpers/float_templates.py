"""Small functions on which dagkit's float expansions fire. $F is the float type, and $S its suffix."""

INTEGERS = ("i8", "i64")

# Each has its result's type, its arguments, and its instruction.
TEMPLATES = [
    ("$F", "$F %x", "fneg $F %x"),
    ("$F", "$F %x", "call $F @llvm.fabs.$S($F %x)"),
    *(
        ("$F", "$F %x, $F %y", f"call $F @llvm.{name}.$S($F %x, $F %y)")
        for name in ("copysign", "minnum", "maxnum")
    ),
    *(("$F", f"{type} %x", f"{name} {type} %x to $F") for name in ("uitofp", "sitofp") for type in INTEGERS),
    *((type, "$F %x", f"{name} $F %x to {type}") for name in ("fptoui", "fptosi") for type in INTEGERS),
    *(
        (type, "$F %x", f"call {type} @llvm.{name}.sat.{type}.$S($F %x)")
        for name in ("fptoui", "fptosi")
        for type in INTEGERS
    ),
    *(("i1", "$F %x", f"call i1 @llvm.is.fpclass.$S($F %x, i32 {classes})") for classes in (3, 96, 264, 516)),
]


def functions(type):
    suffix = {"float": "f32", "double": "f64"}[type]
    for result, arguments, instruction in TEMPLATES:
        text = f"define {result} @f({arguments}) {{ %r = {instruction} ret {result} %r }}"
        yield text.replace("$F", type).replace("$S", suffix)
