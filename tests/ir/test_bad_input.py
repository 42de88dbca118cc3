"""Whatever is wrong with an input, the answer is one of our errors, and it points at the place."""

from pathlib import Path

import pytest

import dagkit
from dagkit.errors import Error, Unsupported
from dagkit.ir import limits
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_module
from dagkit.ir.source import decode, read


def body(text):
    return f"define i32 @f(i32 %a, ptr %p, i1 %c) {{\n{text}\n}}"


def refusal(text):
    with pytest.raises(Error) as caught:
        parse(decode("f.ll", text) if isinstance(text, bytes) else read(text))
    return caught.value


INVALID = [
    (body("ret i32 %b"), "2:9", "%b is not defined"),
    (body("br label %x"), "2:10", "block %x is not defined"),
    (body("%b = add i64 %a, 1"), "3:1", "must end with a terminator"),
    (body("%b = add i64 %a, 1\nret i32 0"), "2:14", "%a has type i32, but is used as i64"),
    (body("%a = add i32 1, 1"), "2:1", "%a is defined twice"),
    (body("%b = fadd i32 %a, %a\nret i32 0"), "2:1", "fadd needs floats"),
    (body("%b = ad i32 %a, %a"), "2:6", "expected an instruction, but found 'ad'"),
    (body("%b = add i32 a, %a"), "2:14", "name starts with %"),
    (body("t5 = add i32 %a, %a"), "2:1", "name starts with %"),
    (body("%b = add i32 %a, i32 2"), "2:18", "type is written only once"),
    (body("%b = icmp lt i32 %a, %a"), "2:11", "one of the predicates"),
    (body("%b = zext i32 %a to i8\nret i32 0"), "2:1", "cannot turn i32 into i8"),
    (body("%b = add i32 %b, 1\nret i32 0"), "2:1", "does not dominate"),
    (body("br i1 %c, label %x, label %y\nx: %b = add i32 1, 1 ret i32 0\ny: ret i32 %b"), "4:4", "dominate"),
    (body("br label %x\nx: %b = phi i32 [1, %x]\nret i32 0"), "3:4", "needs a value for each edge from %0"),
    (body("x: br label %x"), "2:4", "entry block"),
    (body("ret void"), "2:1", "returns i32, not void"),
    (body("ret i32 1.5"), "2:9", "not a constant of type i32"),
    (body("%b = call i32 @g()"), "2:15", "@g is not defined or declared"),
    (body("%b = call i32 @llvm.smax.i32(i32 %a)\nret i32 0"), "2:1", "it takes two integers of one type"),
    (
        body("%b = call i32 @llvm.abs.i32(i32 %a)\nret i32 0"),
        "2:1",
        "an integer and then `i1 true` or `i1 false`",
    ),
    (body("%b = getelementptr {i8}, ptr %p, i32 0, i32 1\nret i32 0"), "2:1", "indices into { i8 }"),
    (body("%b = load i32, ptr %p, align 3"), "2:30", "power of two"),
    (body("switch i32 %a, label %x [i32 1, label %x i32 1, label %x]\nx: ret i32 0"), "2:1", "distinct"),
    ("define i32 @f() {\n  ret i32", "2:10", "the end of the file"),
    ("!0 = !{i32 1", "1:1", "the file ends before"),
    ("%t = type {%t}\n@g = global %t undef", "2:1", "contains itself"),
    ('target datalayout = "p:x"', "1:21", "data layout"),
    ('target triple = "x86_64\n"', "1:17", "a target triple is made of"),
    (body("%b = add %a, 1"), "2:10", "needs its type in front, as in 'i32 %a'"),
    (body("ret %a"), "2:5", "needs its type in front"),
    (body("ret i32 0xFF"), "2:9", "written in decimal"),
    (body("%b = fneg float 1"), "2:17", "needs a decimal point"),
    ("%r = add i32 1, 2", "1:6", "belongs in a function"),
    ("%t = type opaque\n" + body("%b = load %t, ptr %p"), "3:11", "has no size"),
    (body("br label %x\nx: %b = add i32 1, 1\n%d = phi i32 [1, %0]\nret i32 0"), "4:1", "must come before"),
    (body("br label %x\nx: %b = phi i32 [1, %0], [2, %x]\nret i32 0"), "3:4", "from %x that does not exist"),
    (
        body("br i1 %c, label %x, label %x\nx: %b = phi i32 [1, %0], [2, %0] ret i32 0"),
        "3:4",
        "two different",
    ),
    ("u32 f(u32 x) {\n  return x;\n}", "1:1", "clang -S -emit-llvm"),
    ("#include <stdio.h>\nint f(int x) { return x; }", "1:1", "clang -S -emit-llvm"),
    ("// twice\nunsigned f(unsigned x) { return 2 * x; }", "1:1", "clang -S -emit-llvm"),
    (b"BC\xc0\xde\x35\x14", "1:1", "llvm-dis"),
    ("; ok\n; größe".encode("latin-1"), "2:5", "UTF-8"),
    ("define".encode("utf-16"), "1:1", "UTF-16"),
    (body("ret i32 0").encode("utf-16-le"), "1:2", "UTF-16"),
    ("; a comment\n".encode("utf-16-le") + body("ret i32 0").encode("utf-16-le"), "1:2", "UTF-16"),
    (body("ret i32 0").encode("utf-16-be"), "1:1", "UTF-16"),
    ("```llvm\n" + body("ret i32 0") + "\n```", "1:1", "Markdown fence"),
    ("It fails on this:\n```\n" + body("ret i32 0") + "\n```", "2:1", "Markdown fence"),
    (body("\x1b[0;32mret\x1b[0m i32 0"), "2:1", "colour codes"),
    (body("re\u200bt i32 0"), "2:3", "ZERO WIDTH SPACE"),
    (body("ret i32 %a\u2060"), "2:11", "WORD JOINER"),
    ("target triple = “x86_64”", "1:17", "curly quote"),
    ("; ```\u200b“\n" + body("%b = ad i32 %a, %a"), "3:6", "found 'ad'"),
]


@pytest.mark.parametrize(("text", "place", "cause"), INVALID, ids=[row[2] for row in INVALID])
def test_invalid_ir(text, place, cause):
    error = refusal(text)
    assert f":{place}: error: " in str(error)
    assert cause in error.cause
    assert not isinstance(error, Unsupported)


UNSUPPORTED = {
    "i128": body("%b = zext i32 %a to i128"),
    "half": "declare half @h()\n" + body("%b = ptrtoint ptr @h to i32"),
    "x86_fp80": "@g = global x86_fp80 0xK3FFF8000000000000000",
    "atomics": body("%b = load atomic i32, ptr %p seq_cst, align 4"),
    "exceptions": "define void @f() personality ptr null { ret void }",
    "inline assembly": body('call void asm "", ""()'),
    "varargs": body("%b = va_arg ptr %p, i32"),
    "computed branches": body("indirectbr ptr %p, []"),
    "scalable vectors": body("%b = load <vscale x 2 x i32>, ptr %p"),
    "win64cc": body("%b = call win64cc i32 %p(i32 1)"),
    "swiftself": "define void @f(ptr swiftself %p) { ret void }",
    "aliases": "@a = alias i32, ptr @b",
    "thread-local": "@t = thread_local global i32 0",
    "big-endian": 'target datalayout = "E-p:32:32"',
}


@pytest.mark.parametrize("feature", UNSUPPORTED)
def test_unsupported_features_are_named(feature):
    error = refusal(UNSUPPORTED[feature])
    assert isinstance(error, Unsupported) and error.position
    assert feature in error.cause
    assert "dagkit view --llvm" in str(error)


def named_types(count, definition):
    lines = [
        "%t0 = type {}",
        *(f"%t{n + 1} = type {definition.replace('T', f'%t{n}')}" for n in range(count)),
    ]
    return "\n".join(lines) + f"\n@g = global %t{count} zeroinitializer"


TOO_LARGE = {
    "file": lambda: ";" * (limits.MAX_FILE_BYTES + 1),
    "brackets": lambda: "@g = global " + "[1 x " * 5000 + "i8" + "]" * 5000 + " undef",
    "constants": lambda: "@g = global ptr " + "getelementptr (i8, ptr " * 5000 + "null" + ")" * 5000,
    "named chain": lambda: named_types(5000, "{T}"),
    "alias chain": lambda: named_types(5000, "T"),
    "doubling": lambda: named_types(60, "{T, T}"),
    "aggregate": lambda: body("%b = load [1000000000 x {}], ptr %p"),
    "many aggregates": lambda: body("load [4096 x i8], ptr %p\n" * 100),
    "many splats": lambda: "".join(f"@g{n} = global <4096 x i8> splat (i8 1)\n" for n in range(100)),
    "vector": lambda: "@g = global <1000000000 x i8> splat (i8 1)",
    "global": lambda: "@g = global [1000000000000 x i8] zeroinitializer",
    "alloca": lambda: body("%b = alloca i64, i32 100000000"),
    "byval": lambda: "define void @f(ptr byval([1000000000 x i8]) %p) { ret void }",
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_limits(name):
    assert "the limit of" in refusal(TOO_LARGE[name]()).cause


def test_nesting_up_to_the_limit_works():
    depth = limits.MAX_NESTING - 1
    constant = "getelementptr (i8, ptr " * (depth - 1) + "getelementptr (%t60, ptr null" + ", i32 1)" * depth
    assert (
        print_module(parse(read(f"@h = global ptr {constant}\n" + named_types(60, "{T, i8}")))).count("(")
        == depth
    )


@pytest.mark.parametrize("line", ['triple = "arm64-apple-macosx"', 'datalayout = "e-p:32:32"'])
def test_a_file_for_another_machine_says_what_to_do(line):
    text = f"\ntarget {line}\n{body('ret i32 0')}"
    with pytest.raises(Unsupported, match=r"(?s):2:.*-mtriple"):
        dagkit.compile(text)
    assert "ret" in dagkit.compile(text, "x86").asm


def test_large_objects_within_the_limits_are_not_taken_apart():
    large = "[16000000 x i8]"
    text = f"""@g = global {{i8, {large}}} {{i8 1, {large} zeroinitializer}}
    define i8 @f(ptr byval({large}) %p) {{ %r = load i8, ptr %p  ret i8 %r }}"""
    assert all(len(dagkit.compile(text, target).asm) < 2000 for target in ("nvptx", "x86"))


def test_a_file_name_is_not_ir():
    assert "Path('f.ll')" in refusal("f.ll").cause
    assert "cannot read nowhere.ll" in refusal(Path("nowhere.ll")).cause
