"""Switch lowering, structurizing and annotation, judged by running waves and by LLVM's verifier."""

import re
import sys
import textwrap
from collections import Counter

import judges
import pytest
from random_control_flow import c_module, ir_function, lane_inputs
from wave_model import Wave, run_alone

from dagkit.errors import Error, Source, Unsupported
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_block, print_module
from dagkit.ir.verifier import verify
from dagkit.passes.context import AddressSpaces, Context
from dagkit.passes.lower_switch import lower_switch
from dagkit.passes.structure import unstructured_block
from dagkit.patches.control_flow_intrinsics import SWITCHES
from dagkit.steps import Listing, StepLog, listing_at
from dagkit.targets.amdgpu.annotate import CONTROL_FLOW_PASSES, divergent_values
from dagkit.targets.amdgpu.attributes import attributes, control_intrinsic

EXAMPLES = judges.ROOT / "dagkit" / "examples"
PASSES = {"lower-switch": lower_switch, **CONTROL_FLOW_PASSES}


def options(**settings):
    return {each.name: each.resolve(settings.get(each.name, each.default)) for each in SWITCHES}


def transform(text, passes=PASSES, log=None, **settings):
    module = parse(Source("test.ll", text))
    for function in module.definitions:
        listing = Listing(log or StepLog(), "ir", function.name, lambda f=function: f.blocks, print_block)
        listing.step(parse)
        for name in passes:
            PASSES[name](function, Context(module, AddressSpaces({}), options(**settings), listing))
            verify(function)
    return module


def only_function(text, passes=PASSES, **settings):
    (function,) = transform(text, passes, **settings).definitions
    return function


def intrinsics(function):
    return [name for name in map(control_intrinsic, function.instructions()) if name]


def run_wave(function, inputs):
    return Wave(function, inputs, divergent_values(function)).run()


def assert_every_lane_is_right(text, inputs, **settings):
    before, after = transform(text, []), transform(text, **settings)
    for old, new in zip(before.definitions, after.definitions, strict=True):
        assert run_wave(new, inputs) == run_alone(old, inputs), new.name


def body(*blocks, header="i32 @f(i32 %a, i32 %b)"):
    return f"define {header} {{\n" + "\n".join(blocks) + "\n}\n"


@pytest.mark.parametrize("seed", range(60))
def test_random_graphs_are_right_on_every_lane(seed):
    assert_every_lane_is_right(ir_function(seed), lane_inputs(seed, 8))
    assert_every_lane_is_right(ir_function(seed, inreg=True), [(a, seed) for a, _ in lane_inputs(seed, 8)])


@pytest.mark.parametrize(("level", "count"), [("-O1", 12), ("-O0", 3)])
def test_random_c_is_right_on_every_lane(level, count):
    assert_every_lane_is_right(c_module(range(count), level), lane_inputs(0, 8))


@pytest.mark.parametrize("passes", [["lower-switch"], ["structurizecfg"], PASSES])
def test_llvm_accepts_the_output(passes):
    module = transform("".join(map(ir_function, range(25))), passes)
    judges.run(judges.judge("opt"), "-passes=verify", "-disable-output", stdin=print_module(module))


def test_the_2016_annotator_writes_valid_ir_that_is_right_for_one_lane():
    for seed in range(30):
        assert_every_lane_is_right(ir_function(seed), lane_inputs(seed, 1), annotator="2016")


def test_the_steps_replay_to_the_result():
    for seed in range(15):
        log = StepLog()
        function = only_function(ir_function(seed), log=log)
        shown = listing_at(log.steps, len(log.steps) - 1)
        assert list(shown.items()) == [(block.name, print_block(block)) for block in function.blocks]


@pytest.mark.parametrize(
    "cases",
    [
        "",
        "i8 3, label %default",
        "i8 0, label %x i8 1, label %x i8 2, label %x i8 4, label %x",
        "i8 -1, label %x i8 -128, label %y i8 127, label %y i8 0, label %x i8 9, label %default",
    ],
)
def test_a_lowered_switch_agrees_on_every_value(cases):
    def phi(label):
        edges = cases.count(f"%{label}") + (label == "default")
        return f"phi i8 {', '.join(['[ %a, %entry ]'] * edges)}" if edges else "add i8 0, 0"

    arms = [
        f"{label}: %p{n} = {phi(label)}\n %r{n} = add i8 %p{n}, {n}\n ret i8 %r{n}"
        for n, label in enumerate(["default", "x", "y"])
    ]
    text = body(f"entry: switch i8 %a, label %default [ {cases} ]", *arms, header="i8 @f(i8 %a)")
    lowered, inputs = only_function(text, ["lower-switch"]), [(a,) for a in range(256)]
    assert all(each.opcode != "switch" for each in lowered.instructions())
    assert run_alone(lowered, inputs) == run_alone(only_function(text, []), inputs)


DIAMOND = (
    "entry: %c = icmp ult i32 %a, 5\n br i1 %c, label %then, label %else",
    "then: br label %join",
    "else: br label %join",
    "join: %r = phi i32 [ 1, %then ], [ %b, %else ]\n ret i32 %r",
)


def test_if_else_takes_one_flow_block_and_an_else():
    function = only_function(body(*DIAMOND))
    assert [block.name for block in function.blocks] == ["entry", "else", "Flow", "then", "join"]
    assert intrinsics(function) == ["if", "else", "end.cf"]


@pytest.mark.parametrize("header", ["i32 @f(i32 inreg %a, i32 %b)", "amdgpu_ps i32 @f(i32 inreg %a, i32 %b)"])
def test_a_uniform_branch_gets_no_intrinsic_and_says_why(header):
    log = StepLog()
    assert intrinsics(only_function(body(*DIAMOND, header=header), log=log)) == []
    assert "the same way" in log.missed[0].reason


def test_a_counter_is_uniform_in_a_divergent_loop_but_not_after_it():
    text = body(
        "entry: br label %loop",
        "loop: %i = phi i32 [ 0, %entry ], [ %next, %loop ]\n %next = add i32 %i, 1",
        "%done = icmp uge i32 %i, %a\n br i1 %done, label %exit, label %loop",
        "exit: %twice = add i32 %next, %next\n ret i32 %twice",
    )
    function = only_function(text)
    names = {value.name for value in divergent_values(function)}
    assert {"twice", "lcssa.next"} <= names
    assert not {"i", "next", "phi.broken"} & names
    assert [result for result, _ in run_wave(function, [(0, 0), (3, 0)])] == [2, 8]


@pytest.mark.parametrize(
    "dead_end", ["unreachable", "br label %stuck", "br i1 %c, label %stuck, label %stuck"]
)
def test_paths_that_never_return_do_not_hold_up_the_others(dead_end):
    text = body(
        "entry: %c = icmp eq i32 %a, 99\n br i1 %c, label %stuck, label %fine",
        f"stuck: {dead_end}",
        "unreached: br label %fine",
        "fine: %r = phi i32 [ %b, %entry ], [ 0, %unreached ]\n ret i32 %r",
    )
    assert_every_lane_is_right(text, [(1, 2), (3, 4)])


def test_a_function_that_is_one_endless_loop():
    function = only_function(body("entry: br label %spin", "spin: br label %spin"))
    assert unstructured_block(function) is None
    with pytest.raises(AssertionError, match="never ends"):
        Wave(function, [(0, 0)], set()).run(limit=50)


def test_irreducible_control_flow_is_refused_by_name():
    text = body(
        "entry: %c = icmp eq i32 %a, 0\n br i1 %c, label %x, label %y",
        "x: br label %y",
        "y: br i1 %c, label %x, label %out",
        "out: ret i32 0",
    )
    with pytest.raises(Unsupported, match=r"test.ll:5:\d+: error: unsupported: irreducible"):
        transform(text)


def test_annotating_needs_structured_control_flow():
    with pytest.raises(Error, match="run structurizecfg first"):
        transform(body(*DIAMOND), ["si-annotate-control-flow"])


def test_annotated_ir_is_left_alone():
    text = (EXAMPLES / "many-exits.annotated.ll").read_text()
    passes = ["lower-switch", "structurizecfg", "si-annotate-control-flow"]
    assert print_module(transform(text, passes)) == print_module(transform(text, []))


def test_what_llvm_22_annotates_runs_as_it_is():
    text = "".join(map(ir_function, range(12)))
    flags = [
        "-mtriple=amdgcn-amd-amdhsa",
        "-mcpu=gfx900",
        "-O0",
        "-stop-after=si-annotate-control-flow",
        "-o",
        "-",
    ]
    document = judges.run(judges.judge("llc"), *flags, stdin=text)
    annotated = textwrap.dedent(document.partition("--- |\n")[2].partition("\n...")[0])
    assert "llvm.amdgcn.if.break.i64" in annotated
    inputs = lane_inputs(1, 8)
    for old, new in zip(transform(text, []).definitions, transform(annotated).definitions, strict=True):
        assert run_wave(new, inputs) == run_alone(old, inputs), new.name


def test_our_own_output_is_left_alone():
    for seed in range(20):
        once = print_module(transform(ir_function(seed)))
        assert print_module(transform(once)) == once


def test_half_annotated_ir_is_refused():
    text = (EXAMPLES / "many-exits.annotated.ll").read_text().replace("br i1 %2,", "br i1 %0,")
    with pytest.raises(Unsupported, match="a divergent branch with no intrinsic"):
        transform(text)


@pytest.mark.parametrize(
    ("example", "annotator", "results"),
    [
        ("many-exits.annotated", "sound", [5, 5]),
        ("many-exits", "2016", [5, 5]),
        ("many-exits", "sound", [4, 5]),
    ],
)
def test_the_two_lanes_that_2016_gets_wrong(example, annotator, results):
    function = only_function((EXAMPLES / f"{example}.ll").read_text(), annotator=annotator)
    lanes = [(100, 0, 0), (100, 1, 0)]
    assert [result for result, _ in run_wave(function, lanes)] == results
    assert [run_wave(function, [lane])[0][0] for lane in lanes] == [4, 5]


def test_2016_repeats_a_call_as_llvm_5_does():
    ours = only_function((EXAMPLES / "many-exits.ll").read_text(), annotator="2016")
    theirs = only_function((EXAMPLES / "many-exits.annotated.ll").read_text(), [])
    assert Counter(intrinsics(ours)) == Counter(intrinsics(theirs))
    calls = Counter(
        tuple(each.operands) for each in ours.instructions() if control_intrinsic(each) == "if.break"
    )
    assert sorted(calls.values()) == [1, 5]


def test_the_test_of_the_patch():
    text = judges.shared("patches/multilevel-break.ll").read_text()
    module = transform(text, ["structurizecfg", "si-annotate-control-flow"], annotator="2016")
    else_breaks, if_breaks = map(intrinsics, module.definitions)
    assert "else.break else.break end.cf loop" in " ".join(else_breaks)
    assert (if_breaks.count("if.break"), if_breaks.count("loop"), "break" in if_breaks) == (2, 1, True)
    assert re.search(r"(%\d+) = call \{ i1, i64 \} @llvm.amdgcn.if\(", print_module(module))


def nested_ifs(count):
    opens = [
        f"o{n}: %c{n} = icmp ugt i32 %a, {n}\n br i1 %c{n}, label %o{n + 1}, label %out" for n in range(count)
    ]
    results = ", ".join(f"[ {n}, %o{n} ]" for n in range(count + 1))
    return body(*opens, f"o{count}: br label %out", f"out: %r = phi i32 {results}\n ret i32 %r")


def test_nesting_deeper_than_the_python_stack():
    depth = sys.getrecursionlimit() + 100
    function = only_function(nested_ifs(depth), annotator="2016")
    assert [result for result, _ in run_wave(function, [(3,), (depth + 7,)])] == [3, depth]


def test_a_loop_with_many_early_returns_stays_small():
    def loop(count):
        exits = [
            f"t{n}: %c{n} = icmp eq i32 %sum, {3 * n}\n br i1 %c{n}, label %r{n}, label %t{n + 1}\n"
            f"r{n}: %v{n} = add i32 %next, {100 * n}\n ret i32 %v{n}"
            for n in range(count)
        ]
        head = f"head: %i = phi i32 [ 0, %entry ], [ %next, %t{count} ]\n %next = add i32 %i, 1"
        start = "%sum = add i32 %i, %a\n br label %t0"
        return body("entry: br label %head", head, start, *exits, f"t{count}: br label %head")

    assert_every_lane_is_right(loop(20), [(a, 0) for a in range(0, 50, 7)])
    small, large = (len(list(only_function(loop(count)).instructions())) for count in (10, 50))
    assert large < 6 * small


@pytest.mark.parametrize("seed", range(20))
def test_exits_are_right_inside_any_loop(seed, monkeypatch):
    monkeypatch.setattr("dagkit.passes.structure.MOST_EXITS", 0)
    assert_every_lane_is_right(ir_function(seed, size=12), lane_inputs(seed, 8))


def test_cf_cse_presets_the_attributes_and_each_can_be_overridden():
    before, after = attributes(options(cf_cse=False)), attributes(options())
    assert (before.nomem, before.convergent, len(before.side_effects)) == (set(), set(), 7)
    assert after.nomem == {"break", "if.break", "else.break"}
    assert after.side_effects == {"if", "else", "loop", "end.cf"}
    assert attributes(options(nomem="end.cf", convergent="")) == ({"end.cf"}, set(), after.side_effects)
