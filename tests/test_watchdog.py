"""A learner's endless loop is stopped, however it is written."""

import pytest

from dagkit.watchdog import within


@pytest.mark.parametrize(
    "loop",
    [
        "while True: pass",
        "while 1: continue",
        "while True: ...",
        "while True:\n    pass",
        "x = 1\nwhile x: pass",
        "for _ in iter(int, 1): pass",
        "[0 for _ in iter(int, 1) if False]",
        "def spin():\n    while True: pass\n    yield\nnext(spin())",
        "try:\n    while True: pass\nexcept Exception:\n    pass",
    ],
)
def test_an_endless_loop_is_stopped(loop):
    code = compile(loop, "<answer>", "exec")
    with pytest.raises(TimeoutError):
        within(10_000, lambda: exec(code, {}))


def test_work_that_ends_gives_its_result():
    assert within(10_000, lambda: sum(number for number in range(100))) == 4950
