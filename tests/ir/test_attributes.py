"""What a module says beside its instructions is honoured, known to change nothing, or refused by name."""

import pytest
from judges import DATA, ROOT, RV32_FLAGS, assemble, judge, load_library, run

import dagkit
from dagkit.api.loader import import_file
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_module
from dagkit.ir.source import read

FAULTS = DATA / "faults"
RV32 = import_file(ROOT / "notebooks" / "rv32.py").RV32
NINE_WORDS = ", ".join(["i32"] * 9)
NINE_ZEROS = ", ".join(["i32 0"] * 9)


def function(after="", before="", parameters="", body=""):
    return f"define {before} void @f({parameters}) {after} {{\n{body}\nret void\n}}\n"


def module_flag(name, value):
    return f'!llvm.module.flags = !{{!0}}\n!0 = !{{i32 1, !"{name}", {value}}}'


def clang(source, *flags):
    return run(judge("clang"), *flags, "-w", "-S", "-emit-llvm", source, "-o", "-")


def assert_refused(source, target, words):
    with pytest.raises(dagkit.Unsupported) as caught:
        dagkit.compile(source, target)
    assert words in caught.value.cause
    assert caught.value.position and "--llvm" in str(caught.value)


CALLS_G = function(body="call void @g()")
ARRAY = "%a = alloca [{} x i8]\nstore volatile i8 0, ptr %a"
TAKES_AN_ADDRESS = "%a = alloca i32\nstore ptr %a, ptr %p"
REFUSED = [
    ("returns_twice", "declare void @g() returns_twice\n" + CALLS_G),
    ("returns_twice", function(parameters="ptr %p", body="call void %p() returns_twice")),
    ("dontcall-error", 'declare void @g() "dontcall-error"="no"\n' + CALLS_G),
    ("naked", function("#0") + "attributes #0 = { nounwind naked }"),
    ("alignstack", function("alignstack(32)")),
    ("alignstack", function("#0") + "attributes #0 = { alignstack=32 }"),
    ("alignstack", function(parameters="i64 alignstack(32) %x")),
    ("strictfp", function("strictfp")),
    ("sanitize_address", function("sanitize_address")),
    ('"interrupt"', function('"interrupt"')),
    ('"no_caller_saved_registers"', function('"no_caller_saved_registers"')),
    ('"patchable-function-entry"', function('"patchable-function-entry"="2"')),
    ('"denormal-fp-math"', function('"denormal-fp-math"="preserve-sign,preserve-sign"')),
    ('"instrument-function-entry-inlined"', function('"instrument-function-entry-inlined"="mcount"')),
    ('"not-yet-invented"', function('"not-yet-invented"')),
    ('section ".init"', function('section ".init"')),
    ('section "table"', FAULTS / "section.ll"),
    ('"bss-section"', '@v = global i32 0 #0\nattributes #0 = { "bss-section"="mine" }'),
    ('partition "p"', function('partition "p"')),
    ('code_model "large"', '@v = global i32 0, code_model "large"'),
    ('gc "shadow-stack"', function('gc "shadow-stack"')),
    ("addrspace(1)", function("addrspace(1)")),
    ("appending", "@v = appending global [1 x i8] zeroinitializer"),
    ("available_externally", "@v = available_externally global i32 0"),
    ("comdat of the kind largest", "$v = comdat largest\n@v = weak global i32 0, comdat"),
    ("comdat for @f", "$c = comdat any\n" + function("comdat($c)")),
    ("thread-local", "@v = thread_local global i32 0"),
    ("'prologue'", function("prologue i8 0")),
    ("'personality'", function("personality ptr null")),
    ("'musttail'", function(body="musttail call void @f()")),
    ("'module'", 'module asm "nop"'),
    ("coldcc", function(before="coldcc")),
    ("coldcc", function(parameters="ptr %p", body="call coldcc void %p()")),
    ("preserve_mostcc", function(before="preserve_mostcc")),
    ('operand bundle "deopt"', function(body='call void @f() [ "deopt"(i32 1) ]')),
    ("@llvm.global_ctors", "@llvm.global_ctors = appending global [0 x {i32, ptr, ptr}] zeroinitializer"),
    ("@llvm.embedded.module", "@llvm.embedded.module = private constant i8 0"),
    ("!pcsections", function(body='call void @f(), !pcsections !{!"s"}')),
    ("!kcfi_type", function("!kcfi_type !{i32 1}")),
    ("!absolute_symbol", "@v = external global i8, !absolute_symbol !{i64 0, i64 256}"),
    ("!llvm.dependent-libraries", '!llvm.dependent-libraries = !{!0}\n!0 = !{!"m"}'),
    ('"override-stack-alignment"', module_flag("override-stack-alignment", "i32 32")),
    ('"cf-protection-branch"', module_flag("cf-protection-branch", "i32 1")),
    ('"Code Model"', module_flag("Code Model", "i32 4")),
    ('"managed"', '@v = global i32 0\n!nvvm.annotations = !{!0}\n!0 = !{ptr @v, !"managed", i32 1}'),
    ("sspreq", function("sspreq")),
    ("(ssp)", function("ssp", body=ARRAY.format(16))),
    ("sspstrong", function("sspstrong", parameters="ptr %p", body=TAKES_AN_ADDRESS)),
    ('"probe-stack"', function('"probe-stack"="inline-asm"', body=ARRAY.format(5000))),
    ('"probe-stack"', function('"probe-stack"="p"', parameters="i64 %n", body="%a = alloca i8, i64 %n\n"
                                                                              "store volatile i8 0, ptr %a")),
    ("'-sse2'", function('"target-features"="+cmov,-sse2"')),
    ("'+retpoline'", function('"target-features"="+retpoline"')),
    ("AVX", FAULTS / "avx-argument.ll"),
    ("AVX", function('"target-cpu"="haswell"', parameters="{ <8 x float> } %v")),
    ("AVX", function('"target-features"="+avx"', parameters="ptr %p", body="call void %p(<4 x i64> undef)")),
]  # fmt: skip


@pytest.mark.parametrize(("words", "source"), REFUSED, ids=[words for words, _ in REFUSED])
def test_what_x86_code_would_not_obey_is_refused(words, source):
    assert_refused(source, "x86", words)


@pytest.mark.parametrize(
    ("target", "words", "source"),
    [
        ("amdgpu", "gfx1030", function('"target-cpu"="gfx1030"')),
        ("amdgpu", "+wavefrontsize32", function('"target-features"="+dpp,+wavefrontsize32"')),
        ("amdgpu", '"amdgpu-ieee"', function('"amdgpu-ieee"="false"')),
        ("nvptx", '"denormal-fp-math-f32"', function('"denormal-fp-math-f32"="preserve-sign"')),
        ("nvptx", "extern_weak", "@v = extern_weak global i32"),
        (RV32, "<4 x i32>", FAULTS / "rv32-vector.ll"),
        (RV32, "<2 x i8>", "define { <2 x i8> } @f() { ret { <2 x i8> } zeroinitializer }"),
        (RV32, "fastcc", function(before="fastcc", parameters=NINE_WORDS)),
        (RV32, "fastcc", function(parameters="ptr %p", body=f"call fastcc void %p({NINE_ZEROS})")),
        (RV32, "'-m'", function('"target-features"="+32bit,-m"')),
        (RV32, '"target-abi"', module_flag("target-abi", '!"ilp32e"')),
    ],
)
def test_other_targets_refuse_too(target, words, source):
    assert_refused(source, target, words)


def test_setjmp_is_refused():
    assert_refused(clang(FAULTS / "setjmp.c", "-O1"), None, "returns_twice")


def test_rv32_takes_fastcc_where_no_one_can_tell_it_from_c():
    source = function(before="internal fastcc", parameters=NINE_WORDS)
    source += f"define fastcc i32 @g(i32 %x) {{ call fastcc void @f({NINE_ZEROS})\nret i32 %x }}"
    assert dagkit.compile(source, RV32).run("g", 7) == 7


@pytest.mark.parametrize(
    ("said", "plain"),
    [
        (function('nounwind "denormal-fp-math"="ieee,ieee" "no-builtin-abs" addrspace(0)'), function()),
        (function('sspstrong "probe-stack"="inline-asm" "target-cpu"="haswell"'), function()),
        (function('"probe-stack"="p"', body=ARRAY.format(64)), function(body=ARRAY.format(64))),
        ("$f = comdat any\n" + function("comdat", "linkonce_odr"), function(before="linkonce_odr")),
        ('declare void @g() naked section "s"\n' + CALLS_G, "declare void @g()\n" + CALLS_G),
        ("declare void @unused() returns_twice\n" + function(), function()),
        (function(body="call void @f(), !my.note !{}"), function(body="call void @f()")),
        (function() + module_flag("cf-protection-branch", "i32 0"), function()),
        (function() + "!llvm.linker.options = !{}\n!mine = !{!0}\n!0 = !{}", function()),
        (
            'target triple = "arm64-apple-macosx"\n'
            + function('ssp "target-cpu"="apple-m1"', parameters="<8 x i32> %v", body=ARRAY.format(16)),
            function(parameters="<8 x i32> %v", body=ARRAY.format(16)),
        ),
    ],
)
def test_what_changes_nothing_is_skipped(said, plain):
    assert dagkit.compile(said, "x86").asm == dagkit.compile(plain, "x86").asm


@pytest.mark.parametrize(
    ("target", "flags"),
    [
        ("x86", "--target=x86_64-linux-gnu -O0 -g -fno-pic"),
        ("x86", "--target=x86_64-linux-gnu -Oz -ffast-math -march=x86-64-v3 -fno-plt -fno-builtin -flto"),
        ("nvptx", "--target=nvptx64 -O2"),
        ("amdgpu", "--target=amdgcn -nogpulib -O1 -g"),
        (RV32, " ".join([*RV32_FLAGS, "-O2", "-g"])),
        (RV32, "--target=riscv32 -O1"),
    ],
)
def test_what_clang_ordinarily_says_is_understood(target, flags):
    result = dagkit.compile(clang(DATA / "c" / "annotated.c", *flags.split()), target)
    assert result.run("entry", 3, stage="dag") == 29


def test_alignments_hold_in_the_linked_program(tmp_path):
    source = """
    @before = global i8 1
    @v = global i8 1, align 1024
    define void @first() { ret void }
    define void @f() align 2048 { ret void }
    define i32 @low_bits() {
      %f = and i32 ptrtoint (ptr @f to i32), 2047
      %v = and i32 ptrtoint (ptr @v to i32), 1023
      %r = or i32 %f, %v
      ret i32 %r
    }"""
    assert load_library(dagkit.compile(source, "x86").asm, tmp_path / "aligned.so").low_bits() == 0


def test_amdgpu_honours_an_alignment_and_a_weak_reference():
    body = "store volatile i32 0, ptr addrspace(1) @w"
    source = "@w = extern_weak hidden addrspace(1) global i32\n" + function("align 1024", body=body)
    result = dagkit.compile(source, "amdgpu")
    assemble(result)
    assert all(text in result.asm for text in ("\t.p2align 10\n", "\t.weak w\n", "w@gotpcrel32"))


def test_promises_are_kept_and_printed():
    source = """
    declare noundef i8 @g()
    define i8 @f(ptr noundef %p, i8 signext %x) "target-cpu"="k8" ssp align 64 {
      %a = load i8, ptr %p, !range !{i8 0, i8 2}, !noundef !{}
      %b = load i8, ptr %p
      %c = call zeroext i8 @g()
      ret i8 %a
    }"""
    printed = print_module(parse(read(source)))
    run(judge("opt"), "-disable-output", stdin=printed)
    for text in (source, printed):
        kept = parse(read(text)).functions["f"]
        a, b, c, _ = kept.instructions()
        assert [[*argument.attributes] for argument in kept.arguments] == [["noundef"], ["signext"]]
        assert (a.is_noundef_load, b.is_noundef_load) == (True, False)
        assert set(c.result_attributes) == {"noundef", "zeroext"}
        assert (kept.cpu, kept.align, "ssp" in kept.attributes) == ("k8", 64, True)
