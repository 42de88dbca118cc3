"""A keyword of the wrong shape is understood, or refused by its name."""

import pytest

import dagkit

ADD = "define i32 @f(i32 %a) { %r = add i32 %a, %a  ret i32 %r }"


@dagkit.rule("add")
def doubling(dag, node):
    return node.operands[0] << 1


def test_one_rule_needs_no_list():
    assert "shl" in dagkit.compile(ADD, "nvptx", rules=doubling).asm


def test_features_may_be_a_list():
    assert ".version 7.3" in dagkit.compile(ADD, "nvptx", features=["+ptx73"]).asm


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"cpu": 80}, "cpu is a name"),
        ({"features": 73}, "features takes names"),
        ({"target": 64}, "target is a name"),
        ({"rules": 5}, "5 is not a rule"),
        ({"rules": "doubling"}, "'doubling' is not a rule"),
        ({"opt_level": "2"}, "opt_level is"),
        ({"nomem": True}, "unknown value 'True' for nomem"),
    ],
)
def test_other_shapes_are_refused(keywords, cause):
    with pytest.raises(dagkit.Error, match=cause):
        dagkit.compile(ADD, **{"target": "nvptx", **keywords})
