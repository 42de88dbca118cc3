"""The C++ and TableGen that the lessons show. Compiling it needs `dagkit toolchain`."""

import re
import subprocess

import pytest
from judges import missing
from lessons import SOURCES

from dagkit.course.machinery import hunks
from dagkit.course.machinery.hunks import FOLDER, LANGUAGES, MARK, Hunks
from dagkit.errors import Error
from dagkit.llvm.cpp import FLAGS, HEADER_UNIT, PRELUDE, build_host
from dagkit.llvm.toolchain import NoToolchain, find_toolchain

FILES = sorted(path for path in FOLDER.iterdir() if path.suffix in LANGUAGES)
WIDEST = 58  # characters, so that before and after stand side by side on a laptop's screen
each_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)

EXAMPLE = """\
int hidden;
// REAL https://example.com/?a&b
// SHOW less before
bool f() { return 1 < 2; }
// END
struct S {
  // SHOW less after
  bool f() { return 1 < 2; }
  // END
  int hidden;
  // SHOW less after
  int added;
  // END
};
"""


def complaints(path):
    """What LLVM 22's compiler for this kind of file holds against it."""
    try:
        toolchain = find_toolchain()
    except NoToolchain:
        missing("the toolchain (`dagkit toolchain`)")
    if path.suffix == ".td":
        command, folder = [toolchain.program("llvm-tblgen"), "--null-backend", "-I", toolchain.headers], None
    else:
        flags = (*FLAGS, *HEADER_UNIT) if toolchain.has_header_units else FLAGS
        command = [*toolchain.compile, *flags, *PRELUDE, "-fsyntax-only"]
        folder = build_host(toolchain).parent  # where the precompiled header is
    done = subprocess.run([*command, path], cwd=folder, capture_output=True, text=True)
    return done.stderr if done.returncode else ""


@each_file
def test_llvm_22_compiles_it(path):
    assert complaints(path) == ""


def test_a_call_that_llvm_lacks_is_noticed(tmp_path):
    (path := tmp_path / "slip.cpp").write_text("bool f(SDValue V) { return V.isUndefined(); }")
    assert "isUndefined" in complaints(path)


@each_file
def test_every_hunk_is_linked_narrow_and_shown_in_a_lesson(path):
    text = path.read_text(encoding="utf-8")
    assert text.count("// SHOW") == text.count("// END") == sum(bool(mark[2]) for mark in MARK.finditer(text))
    lessons = "".join(source.read_text(encoding="utf-8") for source in SOURCES)
    for name, hunk in Hunks(path.stem).by_name.items():
        assert hunk.link.startswith("https://"), name
        assert re.search(rf'hunks\.show\(\s*"{name}"', lessons), name
        if "before" in hunk.sides:
            assert max(len(line) for code in hunk.sides.values() for line in code.splitlines()) <= WIDEST, (
                name
            )


def test_only_marked_lines_are_shown_and_changes_are_coloured(tmp_path, monkeypatch):
    monkeypatch.setattr(hunks, "FOLDER", tmp_path)
    (tmp_path / "lesson.cpp").write_text(EXAMPLE)
    shown = Hunks("lesson").show("less", complaints)
    assert "After (C++):\nbool f() { return 1 < 2; }\n// ...\nint added;\n" in shown.text
    assert "def complaints" in shown.text and "hidden" not in shown.text
    assert 'href="https://example.com/?a&amp;b"' in shown.html and "&lt;" in shown.html
    assert shown.html.count("background-color") == 2
    with pytest.raises(Error, match="It has: less"):
        Hunks("lesson").show("more")
