"""The course's FileCheck gives LLVM's answers, and is stricter only about a misspelt directive."""

import pytest

from dagkit.course import filecheck

OUTPUT = "f:\n\tld r1, [p]\n\tst.a [r+0], r1\n\tret\ng:\n\tst.a [r+4], r2\n\tst.a [r+8], r2\n\tret\n"


def run_line(flags):
    return f"; RUN: llc < %s | FileCheck %s {flags}\n"


# The answers are those of FileCheck 14.
CASES = [
    ("", "-NOT: st.a|: st.a [r+0]|-NOT: st.a|: ret", True),
    ("", "-NOT: st.a|: st.a [r+4]", False),
    ("", ": g:|: st.a|-NOT: st.a|: ret", False),
    ("", ": g:|-NOT: st.a|-COUNT-2: st.a|-NOT: st.a", True),
    ("", ": st.a [r+4]|-NOT: st.a", False),
    ("", ": ld|-NOT: st.a|-NEXT: st.a", True),
    ("", "-LABEL: f:|-NOT: r2|-LABEL: g:|: r2", True),
    ("", "-LABEL: f:|-NOT: r1|-LABEL: g:", False),
    ("", "-LABEL: f:|: r2|-LABEL: g:", False),
    ("", ": ld [[R:r[0-9]]]|-NEXT: st.a {{.*}}, [[R]]", True),
    ("", r": st.a [[AT:\[r\+[0-9]\]]], r1|-NOT: [[AT]]", True),
    ("", r": st.a [[AT:\[r\+[0-9]\]]], r1|: [[AT]]", False),
    ("", ": ld|-NEXT: ret", False),
    ("", ": ld|-NEXT: r1", False),
    ("", ": ld|-SAME: r1", True),
    ("", "-NEXT: ld", False),
    ("", "-DAG: g:|-DAG: f:|-NEXT: st.a", False),
    ("", "-DAG: g:|-DAG: f:|: ret|-EMPTY:", True),
    ("", "-DAG: ld|-DAG: ld", False),
    ("", ": {{(}}", False),
    ("", ": [[UNDEFINED]]", False),
    ("--implicit-check-not=ld", ": ret", False),
    ("--implicit-check-not ld", ": ld", True),
    ("--match-full-lines", ": ld r1", False),
    ("--match-full-lines", ": ld r1, [p]", True),
    ("--strict-whitespace", ": ld  r1", False),
    ("--ignore-case", ": LD", True),
    ("-DR=r2", ": [r+4], [[R]]", True),
    ("--enable-var-scope", ": ld|-LABEL: g:|: [[R:r2]]|-LABEL: ret|-NOT: [[R]]", False),
    ("-dump-input=always -v", ": ld", True),
    ("--check-prefixes=CHECK,PTX", ": ld", False),
    ("--check-prefixes=CHECK,PTX --allow-unused-prefixes", ": ld", True),
]


@pytest.mark.parametrize(("flags", "lines", "passes"), CASES)
def test_the_answer_is_llvms(flags, lines, passes):
    checked = filecheck(run_line(flags) + "".join(f"; CHECK{line}\n" for line in lines.split("|")), OUTPUT)
    assert checked.passed == passes
    assert bool(checked.report) != passes


@pytest.mark.parametrize(
    "flags",
    [
        "--check-prefixes=CHECK,PTX",
        "-check-prefix PTX -check-prefix=CHECK",
        "\\\n; RUN:   --check-prefix=PTX",
    ],
)
def test_every_prefix_of_the_run_line_counts(flags):
    assert filecheck(run_line(flags) + "; CHECK: ld\n; PTX: ret\n", OUTPUT)
    assert "`mul`" in filecheck(run_line(flags) + "; CHECK: ld\n; PTX: mul\n", OUTPUT).report


def test_one_of_several_run_lines_has_to_be_chosen():
    test = run_line("--check-prefix=PTX32") + run_line("--check-prefix=PTX64") + "; PTX32: ld\n; PTX64: mul\n"
    assert "`run=2`" in filecheck(test, OUTPUT).report
    assert [filecheck(test, OUTPUT, run=each).passed for each in (1, 2, 3)] == [True, False, False]


@pytest.mark.parametrize("flag", ["--allow-deprecated-dag-overlap", "--input-file=x", "--check-prefxes=A"])
def test_any_other_flag_is_refused_by_name(flag):
    assert flag in filecheck(run_line(flag) + "; CHECK: ld\n", OUTPUT).report


@pytest.mark.parametrize(
    ("line", "meant"),
    [
        ("; CHECK mul", "CHECK:"),
        ("CHECK mul", "CHECK:"),
        ("; CHECK : mul", "CHECK:"),
        ("  ret i32 %r ; check: mul", "CHECK:"),
        ("; CHEKC: mul", "CHECK:"),
        ("; CHECK-NOT ld", "CHECK-NOT:"),
        ("; check-not ld", "CHECK-NOT:"),
        ("; CHECK_NOT: ld", "CHECK-NOT:"),
        ("; CHECK-NXT: mul", "CHECK-NEXT:"),
        ("; CHECK-ABSENT: ld", "CHECK"),
        ("; CHECK-COUNT: ld", "CHECK-COUNT-"),
    ],
)
def test_a_misspelt_directive_is_named(line, meant):
    report = filecheck(f"; CHECK: ld\n{line}\n", OUTPUT).report
    assert "Line 2 of the test" in report
    assert f"Did you mean `{meant}" in report


def test_prose_and_labels_are_no_directives():
    assert filecheck("; Check that it loads.\n; NOTE: so\ncheck:\n; COM: CHECK: mul\n; CHECK: ld\r\n", OUTPUT)


def test_a_failure_gives_its_line_in_each_text():
    report = filecheck("\n; CHECK: [r+4]\n; CHECK-NOT: st.a\n", OUTPUT).report
    assert report.splitlines() == [
        "Line 3 of the test, `st.a`, forbids what is here.",
        "Line 7 of the output: st.a [r+8], r2",
    ]
