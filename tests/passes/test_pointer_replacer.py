import random
import re

import pytest
from judges import ROOT, judge, run, shared
from one_pass import run_pass

from dagkit.cli import main
from dagkit.errors import Error
from dagkit.passes.instcombine import instcombine
from dagkit.patches.pointer_replacer import SWITCHES

VARIANTS = ["sound", "none", "pr98456_rev1", "pr98456_rev3", "pr98987"]
TABLE = {
    "cast-or-loaded": ["rewritten", "null arm", "left alone", "left alone", "rewritten"],
    "two-casts": ["rewritten"] * 5,
    "foreign-arm": ["left alone"] * 5,
    "loaded-private": ["left alone", "null arm", "null arm", "null arm", "invalid select"],
}
PRIVATE = "ptr addrspace(5)"
LAYOUT = 'target datalayout = "e-p:64:64-p5:32:32-i64:64-A5"\n'


def replace(source, variant="sound"):
    return run_pass(instcombine, source, select_check=SWITCHES[0].resolve(variant))


def result(source, variant="sound"):
    try:
        return "left alone" if "alloca" in replace(source, variant).text else "rewritten"
    except Error as error:
        assert re.search("= (select|phi)", error.position.excerpt())
        return error.cause.split(":")[0]


def case(name):
    return next((ROOT / "dagkit" / "examples").rglob(f"select-{name}.ll")).read_text()


def with_phi(text):
    diamond = "br i1 %c, label %l, label %r\nl:\nbr label %j\nr:\nbr label %j\nj:\n"
    return re.sub(r"%s = select i1 %c, (.*) %a, .* %b", diamond + r"%s = phi \1 [%a, %l], [%b, %r]", text)


def copied(body, source="ptr addrspace(4) align 8 byref([32 x i8])", destination="%m", before=""):
    pointer = re.match(r"ptr addrspace\(\d\)", source)[0]
    return f"""{LAYOUT}declare void @g({PRIVATE})
define i32 @f({source} %arg, i1 %c, i1 %d, i32 %i, ptr addrspace(1) %out) {{
entry:
  %m = alloca [32 x i8], align 8, addrspace(5)
  {before}
  call void @llvm.memcpy({PRIVATE} {destination}, {pointer} %arg, i64 32, i1 false)
  {body}
}}"""


READ = f"%v = load i32, {PRIVATE} %m\nret i32 %v"


@pytest.mark.parametrize("name", TABLE)
def test_each_case_under_each_variant(name):
    assert [result(case(name), variant) for variant in VARIANTS] == TABLE[name]


@pytest.mark.parametrize("name", TABLE)
@pytest.mark.parametrize("merge", [str, with_phi])
def test_sound_gives_the_right_answer(name, merge):
    source = merge(case(name))
    assert ("phi" in source) == (merge is with_phi)
    assert result(source) == TABLE[name][0]
    run(judge("opt"), "-disable-output", stdin=replace(source).text)
    replace(source).assert_same_behaviour()


@pytest.mark.parametrize(("variant", "status"), [("sound", 0), ("none", 1), ("pr98987", 1)])
def test_from_the_command_line(variant, status, capsys):
    path = ROOT / "dagkit" / "examples" / "select-loaded-private.ll"
    assert main(["opt", str(path), "-S", "-passes=instcombine", "--set", f"select_check={variant}"]) == status
    output, errors = capsys.readouterr()
    assert "= select" in errors.splitlines()[1] and not output if status else "alloca" in output


def test_only_the_historical_walk_depends_on_the_order_of_users():
    lines = case("cast-or-loaded").splitlines()
    at = next(index for index, line in enumerate(lines) if "%g1 =" in line)
    lines[at : at + 4] = lines[at + 2 : at + 4] + lines[at : at + 2]
    assert [result("\n".join(lines), each) for each in ("sound", "pr98987")] == ["rewritten", "left alone"]


@pytest.mark.parametrize("variant", ["pr98456_rev1", "pr98456_rev3"])
def test_the_patch_keeps_only_the_first_alloca_of_its_own_test(variant):
    outcome = replace(shared("patches/pointer-replacer.ll"), variant)
    kept = [any(each.opcode == "alloca" for each in f.instructions()) for f in outcome.after.definitions]
    assert kept == [True, False, False]
    assert [len(list(f.instructions())) for f in outcome.after.definitions[1:]] == [1, 1]
    run(judge("opt"), "-disable-output", stdin=outcome.text)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (copied(f"store i32 1, {PRIVATE} %m\n{READ}"), "written through %m"),
        (copied(f"call void @llvm.memset({PRIVATE} %m, i8 0, i32 4, i1 0)\n{READ}"), "written through"),
        (
            copied(f"call void @llvm.memcpy({PRIVATE} %m, ptr addrspace(1) %out, i32 4, i1 0)\n{READ}"),
            "more than",
        ),
        (copied(f"store {PRIVATE} %m, ptr addrspace(1) %out\n{READ}"), "escapes"),
        (copied(f"call void @g({PRIVATE} %m)\n{READ}"), "escapes"),
        (copied(f"%v = ptrtoint {PRIVATE} %m to i32\nret i32 %v"), "escapes"),
        (copied(READ.replace("load", "load volatile")), "volatile"),
        (copied(READ).replace("i1 false", "i1 true"), "volatile"),
        (copied(READ, "ptr addrspace(1) align 8 dereferenceable(32)"), "not constant memory"),
        (copied(READ, "ptr addrspace(4) align 4 dereferenceable(32)"), "as aligned"),
        (copied(READ, "ptr addrspace(4) align 8 dereferenceable(16)"), "as large"),
        (copied(READ, destination="%p", before=f"%p = getelementptr i8, {PRIVATE} %m, i32 4"), "its start"),
        (copied(f"%p = getelementptr i32, {PRIVATE} %m, i32 %i\n" + READ.replace("%m", "%p")), "wrap"),
    ],
    ids=lambda each: each[:20] if len(each) < 40 else "",
)
def test_an_alloca_that_is_more_than_a_copy_stays(source, reason):
    outcome = replace(source)
    assert "alloca" in outcome.text
    assert reason in outcome.log.missed[0].reason


def test_a_loop_over_the_copy_and_a_copy_out_of_it():
    outcome = replace(
        copied(f"""br label %loop
loop:
  %p = phi {PRIVATE} [%m, %entry], [%q, %loop]
  %n = phi i32 [0, %entry], [%k, %loop]
  %q = getelementptr inbounds i32, {PRIVATE} %p, i32 1
  %k = add i32 %n, 1
  %more = icmp ult i32 %k, 5
  br i1 %more, label %loop, label %end
end:
  call void @llvm.memcpy(ptr addrspace(1) %out, {PRIVATE} %q, i32 8, i1 false)
  ret i32 0""")
    )
    assert "addrspace(5)" not in outcome.text.split("declare void @llvm")[0].split("define")[1]
    assert "@llvm.memcpy.p1.p4.i32" in outcome.text
    outcome.assert_same_behaviour()


def test_a_constant_table_in_the_same_address_space():
    outcome = replace("""@t = constant [2 x i32] [i32 7, i32 9], align 4
define i32 @f(i1 %c, ptr %other) {
  %m = alloca [2 x i32]
  call void @llvm.memcpy(ptr %m, ptr @t, i64 8, i1 false)
  %s = select i1 %c, ptr %m, ptr %other
  %v = load i32, ptr %s
  ret i32 %v
}""")
    assert "select i1 %c, ptr @t, ptr %other" in outcome.text


def test_the_walk_is_recorded():
    steps = replace(case("two-casts")).log.steps
    walk = [(step.rule, step.focus[0]) for step in steps if step.rule in ("collect", "postpone")]
    assert walk[:7] == [
        *[("collect", "g2"), ("collect", "b"), ("postpone", "s")],
        *[("collect", "g1"), ("collect", "a"), ("collect", "s"), ("collect", "v")],
    ]
    assert [step.focus for step in steps if step.rule == "rewrite"][:2] == [("g2",), ("b",)]


def test_many_copies_do_not_each_record_the_whole_function():
    copy = "%m{0} = alloca i32\ncall void @llvm.memcpy(ptr %m{0}, ptr @t, i64 4, i1 0)\n"
    copy += "%v{0} = load volatile i32, ptr %p\n%w{0} = load i32, ptr %m{0}\nstore i32 %w{0}, ptr %p\n"
    body = "".join(map(copy.format, range(100)))
    outcome = replace(f"@t = constant i32 1\ndefine void @f(ptr %p) {{\n{body}ret void\n}}")
    (step,) = [step for step in outcome.log.steps if step.texts]
    assert "alloca" not in step.texts["0"] and step.texts["0"].count("ptr @t") == 100


def test_a_learners_check_runs_in_the_pass():
    assert result(case("two-casts"), lambda select, arms, copy: False) == "left alone"
    assert result(case("foreign-arm"), lambda select, arms, copy: True) == "invalid select"


def pointer_graph(rng):
    """Pointers into a copy, into another alloca, and loaded from a copy, merged at random."""
    lines = [f"store [8 x i32] [{', '.join(f'i32 {n}' for n in range(8))}], {PRIVATE} %other"]
    pools = {PRIVATE: ["%m"] * 6 + ["%other"], "ptr": ["%flat"], "ptr addrspace(4)": []}
    lines += [f"%flat = addrspacecast {PRIVATE} %other to ptr", "%sum0 = add i32 0, 0"]
    count = rng.randint(2, 7)
    for n in range(count):
        type = rng.choice([PRIVATE, "ptr"])
        a, b, condition = rng.choice(pools[type]), rng.choice(pools[type]), rng.choice(["%c", "%d"])
        match rng.choice(["gep", "cast", "cast", "select", "select", "phi", "loop", "loaded"]):
            case "gep":
                lines += [f"%p{n} = getelementptr inbounds i8, {type} {a}, i32 {rng.randint(0, 3)}"]
            case "cast":
                lines += [f"%p{n} = addrspacecast {PRIVATE} {rng.choice(pools[PRIVATE])} to ptr"]
                type = "ptr"
            case "select":
                lines += [f"%p{n} = select i1 {condition}, {type} {a}, {type} {b}"]
            case "loaded":  # never chosen, since it points nowhere
                lines += [f"%l{n} = load {type}, {PRIVATE} %m"]
                lines += [f"%p{n} = select i1 true, {type} {a}, {type} %l{n}"]
            case "phi":
                lines += [f"br i1 {condition}, label %a{n}, label %b{n}", f"a{n}: br label %j{n}"]
                lines += [f"b{n}: br label %j{n}", f"j{n}: %p{n} = phi {type} [{a}, %a{n}], [{b}, %b{n}]"]
            case "loop":
                lines += [f"br label %a{n}", f"a{n}: br label %b{n}", f"b{n}:"]
                lines += [f"%p{n} = phi {type} [{a}, %a{n}], [%q{n}, %b{n}]"]
                lines += [f"%again{n} = phi i1 [{condition}, %a{n}], [false, %b{n}]"]
                lines += [f"%q{n} = getelementptr inbounds i8, {type} {rng.choice([b, f'%p{n}'])}, i32 1"]
                lines += [f"br i1 %again{n}, label %b{n}, label %j{n}", f"j{n}:"]
        pools[type].append(f"%p{n}")
        lines += [f"%v{n} = load i32, {type} %p{n}, align 1", f"%sum{n + 1} = add i32 %sum{n}, %v{n}"]
    body = "\n  ".join([*lines, f"ret i32 %sum{count}"])
    return copied(body, before="%other = alloca [8 x i32], addrspace(5)")


def test_sound_on_random_pointer_graphs():
    rng, rewritten = random.Random(4), 0
    for _ in range(80):
        outcome = replace(pointer_graph(rng))
        outcome.assert_same_behaviour(count=6)
        run(judge("opt"), "-disable-output", stdin=outcome.text)
        rewritten += "%m = alloca" not in outcome.text
    assert 20 < rewritten < 70
