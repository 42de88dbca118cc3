"""Give each control of a lesson's widget each of its values. An error in a callback is raised here."""

import json

from dagkit.patches.catalog import SWITCHES
from dagkit.view.controls import OWN_FUNCTION
from dagkit.view.explorer import Explorer
from dagkit.view.matrix import Matrix

# For the tests of the wave: odd lanes go one way, and even lanes the other.
BRANCH = """define i32 @step(i32 %n, ptr addrspace(1) %log) {
entry:
  %odd = trunc i32 %n to i1
  br i1 %odd, label %grow, label %halve
grow:
  %tripled = mul i32 %n, 3
  store volatile i32 %n, ptr addrspace(1) %log
  br label %done
halve:
  %half = lshr i32 %n, 1
  br label %done
done:
  %r = phi i32 [%tripled, %grow], [%half, %halve]
  %s = add i32 %r, 1
  ret i32 %s
}
"""
# For the tests of where lines lead: stores that merge, and phis that need copies.
BYTES = "".join(f"%a{n} = getelementptr i8, ptr %p, i64 {n}\nstore i8 {n + 1}, ptr %a{n}\n" for n in range(6))
SWAPS = """define i32 @gcd(i32 %x, i32 %y) {
entry:
  br label %loop
loop:
  %a = phi i32 [%x, %entry], [%b, %loop]
  %b = phi i32 [%y, %entry], [%r, %loop]
  %n = phi i32 [77, %entry], [%m, %loop]
  %r = srem i32 %a, %b
  %m = add i32 %n, %r
  %done = icmp slt i32 %r, 5
  br i1 %done, label %exit, label %loop
exit:
  ret i32 %m
}"""


def values_of(control):
    """A set gets each member toggled in turn, and a number a few telling values."""
    first = control.value
    if isinstance(first, tuple):
        return [
            tuple(each for each in control.options if each in {*first} ^ {one}) for one in control.options
        ]
    if isinstance(first, bool):
        return [not first]
    return [each for each in getattr(control, "options", [0, 6, 18, 64]) if each != first]


def drive(widget):
    if isinstance(widget, Matrix):
        return drive_matrix(widget)
    look_at(widget)
    for name, control in widget.controls.items():
        first, text = control.value, repr(widget)
        for value in values_of(control):
            control.value = value
            look_at(widget)
            assert repr(widget) != text
            if widget.result and value != OWN_FUNCTION:
                assert widget.result.options[name] == SWITCHES[name].resolve(value)
        control.value = first
        assert repr(widget) == text


def drive_matrix(matrix):
    for name, row in matrix.cells.items():
        for value, text in row.items():
            matrix.choose(name, value)
            look_at(matrix.explorer)
            assert text.startswith("✗") or matrix.explorer.error is None


def look_at(widget):
    """Everything that the browser would be sent can be made, and a refusal points into the IR."""
    if isinstance(widget, Explorer):
        stage, viewer = widget._comparison, widget._browser
        json.dumps([viewer.overview, viewer.frame, stage.verdicts()])
        assert not viewer.overview["notice"]
        assert widget.error is None or widget.error.position
    else:
        assert json.loads(json.dumps(widget._player.run))["headline"]
