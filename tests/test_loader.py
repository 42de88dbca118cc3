"""A `--load` file with a table of the wrong kind is refused by the table's name."""

import pytest

from dagkit import Error
from dagkit.api.loader import load

HEAD = """
import sys
import dagkit
from dagkit.backend import NVPTX, i32, op, pattern, reg
idle = dagkit.rule("add")(lambda dag, node: None)
ADD = pattern("ADD", "add.s32 {d}, {0}, {1};", op("add", i32, reg(i32), reg(i32)))
def plain(dag, node): pass
"""


def loaded(folder, text):
    (folder / "mine.py").write_text(HEAD + text)
    return load([folder / "mine.py"])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("known_bits = [1]", "known_bits must give a function for each opcode"),
        ("known_bits = None", "known_bits must give"),
        ("known_bits = plain", "known_bits must give"),
        ("known_bits = {'abs': 1}", "known_bits must give"),
        ("rules = 5", "rules must be a list"),
        ("rules = [plain]", "rules: plain is not a rule"),
        ("lowerings = {'add': idle}", "lowerings must be a list"),
        ("patterns = [idle]", "patterns: .* is not a pattern"),
        ("class Mine(NVPTX): rules = idle", "Mine.rules must be a list"),
        ("class Mine(NVPTX): patterns = ADD", "Mine.patterns must be a list"),
        ("class Mine(NVPTX): type_lowerings = [plain]", "Mine.type_lowerings: plain"),
        ("class Mine(NVPTX): known_bits = [plain]", "Mine.known_bits must give"),
        ("sys.exit(0)", "line 8: SystemExit"),
    ],
)
def test_a_wrong_table_is_named(text, cause, tmp_path):
    with pytest.raises(Error, match=rf"mine\.py.*{cause}"):
        loaded(tmp_path, text)


def test_a_single_rule_or_pattern_needs_no_list(tmp_path):
    keywords = loaded(tmp_path, "lowerings = idle\npatterns = ADD\nknown_bits = {'abs': plain}")
    counts = {name: len(table) for name, table in keywords.items()}
    assert counts == {"targets": 0, "lowerings": 1, "rules": 0, "patterns": 1, "known_bits": 1}
