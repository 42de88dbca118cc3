"""An i64 on a target whose registers have 32 bits: here NVPTX, with its wide registers taken away."""

import pytest

import dagkit
from dagkit.backend import NVPTX, i64


class Narrow(NVPTX):
    triple = "nvptx-nvidia-cuda"

    def __init__(self, *arguments):
        self.register_classes = {type: cls for type, cls in self.register_classes.items() if type != i64}
        super().__init__(*arguments)


OPERATIONS = [
    *(f"%r = {name} $T %x, %y" for name in ("add", "sub", "mul", "and", "or", "xor")),
    *(f"%n = and $T %y, 63|%r = {name} $T %x, %n" for name in ("shl", "lshr", "ashr")),
    *(f"%r = {name} $T %x, {amount}" for name in ("shl", "lshr", "ashr") for amount in (5, 32, 39)),
    *(f"%c = icmp {name} $T %x, %y|%r = select i1 %c, $T %x, $T 7" for name in ("eq", "slt", "uge", "sgt")),
    *(f"%r = call $T @llvm.{name}.$T($T %x, $T %y)" for name in ("smax", "usub.sat", "sadd.sat")),
    *(f"%r = call $T @llvm.{name}.$T($T %x, i1 0)" for name in ("abs", "ctlz", "cttz")),
    *(f"%r = call $T @llvm.{name}.$T($T %x)" for name in ("ctpop", "bswap", "bitreverse")),
    *(f"%n = trunc $T %x to {narrow}|%r = sext {narrow} %n to $T" for narrow in ("i1", "i8", "i32", "i40")),
    "%n = load i16, ptr %p|%r = sext i16 %n to $T",
    "%a = call {$T, i1} @llvm.smul.with.overflow.$T($T %x, $T %y)|%c = extractvalue {$T, i1} %a, 1|"
    "%r = zext i1 %c to $T",
    "%a = freeze $T %x|%r = udiv $T %a, 8",
    "%c = icmp ult $T %x, %y|br i1 %c, label %a, label %b|a: br label %b|"
    "b: %r = phi $T [%x, %a], [undef, %top]",
]


def compiled(operation, type, **switches):
    lines = f"%x = load $T, ptr %p|%y = load $T, ptr %q, align 2|{operation}|store $T %r, ptr %p|ret void"
    body = lines.replace("|", "\n").replace("$T", type)
    return dagkit.compile(f"define void @f(ptr %p, ptr %q) {{\ntop:\n{body}\n}}", Narrow, **switches)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_it_is_done_in_halves(operation):
    for result in (compiled(operation, "i64"), compiled(operation, "i48", cse=False)):
        assert "%rd" not in result.asm.partition("%rd<")[2].partition("\n")[2]
        verdict = result.check(count=16)
        assert verdict.ok, verdict


@pytest.mark.parametrize("between", ["", "br label %next|next:|"])
def test_a_float_without_registers_is_refused_by_name(between):
    class Whole(Narrow):
        register_classes = {type: cls for type, cls in NVPTX.register_classes.items() if type.is_integer}

    body = f"%a = sitofp i32 %x to float|{between}%r = fptosi float %a to i32|ret i32 %r".replace("|", "\n")
    with pytest.raises(dagkit.Unsupported, match=r":2:1: .*f32 on nvptx"):
        dagkit.compile(f"define i32 @f(i32 %x) {{\n{body}\n}}", Whole)


def test_division_is_refused_by_name():
    with pytest.raises(dagkit.Unsupported, match="library call"):
        compiled("%r = srem $T %x, %y", "i64")
