"""tools/hunt.py makes functions that LLVM takes, and reports what the audit finds in them."""

import hunt
from random_functions import random_function


def test_a_seed_decides_the_function():
    assert random_function(7) == random_function(7) != random_function(8).replace("@f8", "@f7")


def test_a_short_hunt_reaches_each_target(capsys, monkeypatch):
    monkeypatch.setattr(hunt, "SECONDS", 60)
    assert hunt.main(["0", "10"]) == 0
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("| ")][1:]
    assert [(row[1], row[-1]) for row in rows] == [("2", "0 |")] * 5
    assert sum(int(row[2]) for row in rows) >= 10


def test_a_miscompiled_function_is_printed(capsys, monkeypatch):
    miscompiled = """define i1 @f0(i32 %word) {
      %field = trunc i32 %word to i3
      %moved = shl i3 %field, 2
      %kept = and i3 %field, 4
      %same = icmp eq i3 %moved, %kept
      ret i1 %same
    }"""
    monkeypatch.setattr(hunt, "SECONDS", 60)
    monkeypatch.setattr(hunt, "random_function", lambda seed: miscompiled)
    assert hunt.main(["0", "1"]) == 1
    printed = capsys.readouterr().out
    assert miscompiled in printed and "refuted: @f0, block 0, combine" in printed
