"""What a learner is told, whatever they type."""

import pytest

import dagkit
from dagkit.course import Wrong, exercise, question, require_rule, require_same_behaviour
from dagkit.course import chains_and_glue as lesson3
from dagkit.course import combine_legalize_select as lesson2
from dagkit.course import stores_of_nothing as lesson4
from dagkit.course.machinery.judging import guarded
from dagkit.course.machinery.trials import Trials, arithmetic


@exercise("One.", "Two.")
def any_sound_rule(answer):
    source = "define i32 @f(i32 %x) { %r = mul i32 %x, 3  ret i32 %r }"
    require_same_behaviour(dagkit.compile(source, "nvptx", rules=[require_rule(answer)]))
    return "Sound."


def blank(dag, node):
    raise NotImplementedError


def endless(dag, node):
    while True:
        node = node.results[0].node


@pytest.mark.parametrize(
    ("function", "status", "words"),
    [
        (lambda dag, node: None, "passed", "Sound."),
        (blank, "not attempted", "NotImplementedError"),
        (lambda dag, node: node.operands[0], "wrong", "expected:"),
        (lambda dag, node: 3, "wrong", "returned 3"),
        (lambda dag, node: node.operands[2], "error", "node.operands[2]"),
        (endless, "wrong", "`endless` never returns"),
    ],
)
def test_a_rule_gets_the_verdict_that_it_deserves(function, status, words):
    feedback = any_sound_rule.check(dagkit.rule("mul")(function))
    assert feedback.status == status
    assert words in repr(feedback)
    assert "dagkit/" not in repr(feedback)


def test_a_function_without_its_decorator_is_told_so():
    assert "@dagkit.rule" in any_sound_rule.check(lambda dag, node: None).message


def test_hints_come_one_at_a_time():
    assert [repr(any_sound_rule.hint()) for _ in range(2)] == ["Hint 1 of 2. One.", "Hint 2 of 2. Two."]


def test_a_question_takes_an_answer_however_it_is_spelled():
    names = question(lambda: {"if", "loop"}, "Yes.", wrong={("if",): "One more."})
    assert all(names.check(each).passed for each in (["loop", "if"], "IF, loop", {"if", "loop"}))
    assert names.check(["if"]).message == "One more."
    assert names.check([...]).status == "not attempted"
    assert names.check(["if, loop"]).passed
    assert "is a set" in names.check(2).message
    assert question(set, "Yes.").check({}).passed
    three = question(lambda: 3, "Yes.", "Count them.")
    assert all(three.check(each).passed for each in (" 3", 3.0, [3]))
    assert all(".hint()" in three.check(each).message for each in (30, 3.05, [3, 3]))


def test_a_learners_text_stays_text():
    @exercise()
    def echo(answer):
        raise Wrong(f"`{answer}`", answer)

    shown = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dagkit.course.machinery.judging.display", lambda *objects, **_: shown.extend(objects))
        echo.check("<img src=x>")._ipython_display_()
    assert shown[0].html.count("&lt;img") == 2
    assert "<img" not in shown[0].html


def chatty(dag, node):
    while True:
        print("still here")


def forgiving(dag, node):
    while True:
        try:
            while True:
                node.operands[0]
        except Exception:
            pass


def deaf(dag, node):
    while True:
        try:
            while True:
                node.operands[0]
        except:  # noqa: E722
            pass


@pytest.mark.parametrize("function", [chatty, forgiving, deaf])
def test_an_endless_loop_is_stopped_and_its_feedback_can_be_seen(function, capsys, monkeypatch):
    monkeypatch.setattr("dagkit.course.machinery.judging.MAX_LINES", 10_000)
    rule = dagkit.rule("mul")(function)
    assert f"`{function.__name__}` never returns" in any_sound_rule.check(rule).message
    assert len(capsys.readouterr().out.splitlines()) == (16 if function is chatty else 0)
    with pytest.raises(dagkit.Error, match="never returns"), guarded([rule]) as rules:
        dagkit.compile(arithmetic("i32", "%r = mul %x, 3"), rules=rules)


def test_what_a_rule_prints_is_shown(capsys):
    assert any_sound_rule.check(dagkit.rule("mul")(lambda dag, node: print(node.opcode))).passed
    assert capsys.readouterr().out.startswith("mul\n")


def test_feedback_carries_its_exercise_and_status_in_the_metadata(monkeypatch):
    seen = []
    monkeypatch.setattr(
        "dagkit.course.machinery.judging.display", lambda *_, metadata=None: seen.append(metadata)
    )
    lesson4.count_stores.check(3)._ipython_display_()
    assert seen[0] == {"dagkit": {"exercise": "stores_of_nothing.count_stores", "status": "passed"}}
    assert lesson4.the_rule.check(...).exercise == "stores_of_nothing.the_rule"


def test_only_a_near_miss_is_told_to_check_its_spelling():
    word = question(lambda: "getOperand", "Yes.")
    assert word.check("`getoperand()`").passed
    assert "spelling" in word.check("getOprand").message
    assert "spelling" not in word.check("any_order").message


def test_a_pass_says_whether_it_is_proved_or_tested():
    def negation(dag, node):
        x, inner = node.operands
        return x + inner.operands[1] if inner.opcode == "sub" and inner.operands[0].constant == 0 else None

    assert "Proved: " in lesson2.double_negation.check(dagkit.rule("sub")(negation)).message
    assert "Proved: " in lesson3.forward_a_store.check(forwarding(lambda chain: chain)).message
    without_rules = Trials()
    without_rules.check(dagkit.compile(dagkit.example("swap"), "nvptx"))
    assert str(without_rules).startswith("Tested, not proved: ")


def test_a_rule_that_is_wrong_for_one_input_in_billions_is_refuted():
    @dagkit.rule("sub")
    def nearly(dag, node):
        x, inner = node.operands
        if inner.opcode == "sub" and inner.operands[0].constant == 0:
            is_rare = (((x * x) ^ 0x5A51) - 1 & ((x * x) ^ 0x5A51 ^ node.type.ones)) >> node.type.bits - 1
            return x + inner.operands[1] + is_rare

    feedback = lesson2.double_negation.check(nearly)
    assert feedback.status == "wrong"
    assert "define i32" in repr(feedback)
    assert "expected:" in repr(feedback)


def forwarding(new_chain, opcode="load"):
    @dagkit.rule(opcode)
    def forward(dag, node):
        chain = node.operands[0]
        if chain.opcode == "store" and lesson3.same_place(node, chain.node):
            return chain.operands[1], new_chain(chain)

    return forward


def on_sub(function):
    return lesson2.double_negation, dagkit.rule("sub")(function)


@pytest.mark.parametrize(
    ("exercise", "answer", "cause"),
    [
        (lesson3.forward_a_store, forwarding(None, "laod"), "no opcode 'laod': did you mean 'load'?"),
        (lesson3.forward_a_store, forwarding(None, "mul"), "never called: it met no `mul` node"),
        (lesson3.forward_a_store, forwarding(lambda chain: chain.node.dag.entry), "at the start"),
        (*on_sub(lambda dag, node: node.operands[0] if node.opcode == "subb" else None), "mean 'sub'?"),
        (
            *on_sub(lambda dag, node: dag.entry if node.operands[1].constant == -1 else None),
            "never -1",
        ),
        (lesson3.forward_a_store, forwarding(lambda chain: chain.node), "where a value is wanted"),
        (*on_sub(lambda dag, node: dag.node("sub", node.type, *node.operands)), "the node that it was given"),
        (*on_sub(lambda dag, node: dag.decline("it is Tuesday")), "it is Tuesday"),
    ],
)
def test_feedback_names_the_cause_of_a_slip(exercise, answer, cause):
    feedback = exercise.check(answer)
    assert feedback.status == "wrong"
    assert cause in repr(feedback)
    assert "Does it" not in repr(feedback)
