"""Valid IR: it is read, printed, and means the same to real LLVM."""

import re

import pytest
from judges import DATA, ROOT, judge, run, shared

from dagkit.errors import Unsupported
from dagkit.ir.parser import find_triple, parse
from dagkit.ir.printer import print_module
from dagkit.ir.source import decode, read
from dagkit.ir.types import I32, PointerType, StructType

CLEAN = """; a comment
define i32 @f(i32 %a, i1 %c) {
entry:
  %b = add nsw i32 %a, 1
  br i1 %c, label %yes, label %no
yes:
  ret i32 %b
no:
  ret i32 0
}
"""

ODDITIES = r"""
%pair = type <{ i8, [2 x float] }>
%"a b" = type { %pair, ptr }
$f = comdat any
@s = private unnamed_addr constant [4 x i8] c"a;\22\\", align 2
@0 = weak addrspace(1) externally_initialized global %"a b" { %pair <{ i8 -1, [2 x float] [float 1.5,
  float 0x7FF4000000000000] }>, ptr getelementptr inbounds nuw (i8, ptr @s, i64 1) }
@d = global [3 x double] [double 0x3FB999999999999A, double -0.0, double 1.0e+300]
@e = external global i32
declare i32 @printf(ptr, ...)
define linkonce_odr range(i32 0, 9) i32 @f(ptr captures(none) initializes((0, 4)) %"größe",
    <2 x i33> %v) comdat {
  %3 = add <2 x i33> %v, splat (i33 -1)
  %5 = shufflevector <2 x i33> %3, <2 x i33> poison, <3 x i32> <i32 1, i32 poison, i32 0>
  %6 = extractelement <3 x i33> %5, i8 0
  %7 = trunc nuw i33 %6 to i32
  %8 = fcmp fast true float 1.0, 2.0
  call void @llvm.assume(i1 %8) [ "align"(ptr %"größe", i64 8) ]
  tail call i32 (ptr, ...) @printf(ptr noundef @s, i64 add (i64 ptrtoint (ptr @e to i64), i64 4)) #0
  switch i32 %7, label %20 [ i32 1, label %20
                             i32 2, label %"x y" ]
20:
  %p = phi i32 [ 1, %0 ], [ 1, %0 ]
  ret i32 %p
"x y":
  unreachable
}
attributes #0 = { nounwind "tune-cpu"="}" }
"""


def text_of(source):
    return print_module(parse(read(source)))


def assert_round_trip(source):
    text = text_of(source)
    assert text_of(text) == text
    run(judge("opt"), "-disable-output", stdin=text)
    return text


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.rstrip().encode(),
        " ".join(CLEAN.split("\n")[1:]).encode(),
        re.sub(r"([%@])(\w+)", r'\1"\2"', CLEAN).encode(),
    ],
    ids=["crlf", "bom", "tabs", "no final newline", "one line", "quoted"],
)
def test_a_file_as_users_save_it(data):
    assert print_module(parse(decode("f.ll", data))) == text_of(CLEAN)


def test_positions():
    function = parse(read(CLEAN)).functions["f"]
    things = [function, function.arguments[1], function.blocks[1], function.blocks[0].instructions[0]]
    assert [each.position[1:] for each in things] == [(2, 12), (2, 26), (6, 1), (4, 3)]


def test_oddities():
    text = assert_round_trip(ODDITIES)
    assert parse(read(ODDITIES)).functions["f"].arguments[0].name == "größe"
    for piece in ("<i33 -1, i33 -1>", r'c"a;\22\5C"', "0x7FF4000000000000", "double -0.0", "%1 = add"):
        assert piece in text


def test_the_syntax_of_2016():
    module = parse(
        read("""%node = type { i32, %node*, void (%node*)* }
declare void @llvm.memcpy.p0i8.p1i8.i64(i8* nocapture, i8 addrspace(1)*, i64, i32, i1)
define void @k(%node* byval, i8* %to, i8 addrspace(1)* %from) {
  call void @llvm.memcpy.p0i8.p1i8.i64(i8* %to, i8 addrspace(1)* %from, i64 8, i32 4, i1 false)
  call void @llvm.dbg.value(metadata i8* %to, i64 0, metadata !1, metadata !DIExpression()), !dbg !1
  call void @llvm.lifetime.end(i64 8, i8* %to)
  br label %2
; <label>:2
  ret void
}
!nvvm.annotations = !{!0}
!0 = !{void (%node*, i8*, i8 addrspace(1)*)* @k, !"kernel", i32 1}""")
    )
    kernel = module.functions["k"]
    copy, marker, _ = kernel.blocks[0].instructions
    assert kernel.convention == "ptx_kernel"
    assert kernel.arguments[0].attributes == {"byval": StructType((I32, PointerType(), PointerType()))}
    assert (copy.intrinsic, copy.argument_attributes) == ("memcpy", [{"align": 4}, {"align": 4}, {}, {}])
    assert (marker.intrinsic, len(marker.arguments)) == ("lifetime.end", 1)
    assert_round_trip(print_module(module))


def test_unused_things_may_be_unsupported():
    unused = """%wide = type { i128, %wide }
declare half @h(<vscale x 2 x i32>, metadata, token)
@t = external thread_local(localexec) global i32
"""
    assert text_of(unused + CLEAN) == text_of(CLEAN)


def test_find_triple():
    assert find_triple('; target triple = "no"\ntarget triple = "amdgcn--"') == "amdgcn--"
    assert find_triple(CLEAN) == ""


def test_our_own_files_round_trip():
    paths = [*(ROOT / "dagkit" / "examples").rglob("select-*.ll"), *(DATA / "c").glob("*.ll")]
    assert len(paths) >= 8
    for path in paths:
        assert_round_trip(path)


def test_llvms_own_tests_round_trip():
    refused = []
    for path in sorted(shared("upstream").rglob("*.ll")):
        try:
            assert_round_trip(path)
        except Unsupported as refusal:
            refused.append(refusal.cause)
    assert refused == ["unsupported: inline assembly ('asm')", "unsupported: the type i128"]


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "nvptx64-nvidia-cuda", "amdgcn-amd-amdhsa"])
@pytest.mark.parametrize("flags", ["-O0", "-O1 -g", "-O2 -g"])
def test_clangs_output(target, flags):
    command = [judge("clang"), f"--target={target}", "-nogpulib", "-w", "-S", "-emit-llvm", "-o", "-"]
    text = assert_round_trip(run(*command, *flags.split(), DATA / "c" / "programs.c"))
    assert text.count("\ndefine ") >= 12
