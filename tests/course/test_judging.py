"""What a learner is told, whatever they type."""

import pytest

import dagkit
from dagkit.course import Wrong, exercise, question, require_rule, require_same_behaviour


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
        patch.setattr("dagkit.course.judging.display", lambda *objects: shown.extend(objects))
        echo.check("<img src=x>")._ipython_display_()
    assert shown[0].html.count("&lt;img") == 2
    assert "<img" not in shown[0].html
