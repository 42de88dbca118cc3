"""The C++ and TableGen that the lessons show. Compiling it needs `dagkit toolchain`."""

import re
import subprocess

import pytest
from judges import missing
from lessons import SOURCES

import dagkit
from dagkit.course import when_analysis_gives_up as lesson_5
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


# Runs lesson 5's candidate search on stores that it builds. An `xor` becomes 9 and then the offsets found.
SEARCH = """
#include "llvm/CodeGen/SelectionDAGAddressAnalysis.h"
SelectionDAG *Current;
SmallVector<StoreSDNode *> StoreNodes;
int64_t offsetOf(StoreSDNode *St) { return BaseIndexOffset::match(St, *Current).getOffset(); }
bool haveSameKindOfValue(StoreSDNode *, StoreSDNode *) { return true; }
#define DAG (*Current)
THE_HUNKS
SDValue combine(SDNode *N, SelectionDAG &Given) {
  if (N->getOpcode() != ISD::XOR) return SDValue();
  Current = &Given;
  SDLoc DL(N);
  auto at = [&](int Offset) { return DAG.getMemBasePlusOffset(N->getOperand(0), TypeSize::getFixed(Offset), DL); };
  auto load = [&](int Offset) { return DAG.getLoad(MVT::i8, DL, DAG.getEntryNode(), at(Offset), MachinePointerInfo()).getValue(1); };
  auto store = [&](SDValue Chain, int Offset) { return DAG.getStore(Chain, DL, DAG.getConstant(0, DL, MVT::i8), at(Offset), MachinePointerInfo()); };
  SDValue St;
  if (DAG.getMachineFunction().getName() == "take") {
    St = store(load(0), 0), store(load(2), 2), store(DAG.getEntryNode(), 4);
  } else {
    St = store(store(store(store(DAG.getEntryNode(), 0), 1), 2), 3);
  }
  getStoreMergeCandidates(cast<StoreSDNode>(St));
  uint64_t Digits = 9;
  for (StoreSDNode *Found : StoreNodes) Digits = 10 * Digits + offsetOf(Found);
  return DAG.getConstant(Digits, DL, MVT::i64);
}
"""  # noqa: E501


def require_toolchain():
    try:
        return find_toolchain()
    except NoToolchain:
        missing("the toolchain (`dagkit toolchain`)")


def complaints(path):
    """What LLVM 22's compiler for this kind of file holds against it."""
    toolchain = require_toolchain()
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


def test_lesson_5s_answers_are_what_its_cpp_does_in_llvm():
    require_toolchain()
    sides = {name: hunk.sides for name, hunk in lesson_5.hunks.by_name.items()}
    walk = sides["walk"]["after"].replace("addParallelStores(Top)", "addParallelStores(St)")
    code = "\n".join([sides["match"]["after"], sides["search"]["unchanged"], walk])
    rule = dagkit.cpp_rule(SEARCH.replace("THE_HUNKS", code))
    for name, question in (("take", lesson_5.trace_the_search), ("chained", lesson_5.change_the_root)):
        source = f"define i64 @{name}(i64 %p, i64 %q) {{ %r = xor i64 %p, %q  ret i64 %r }}"
        offsets = re.search(r"\$9(\d+)", dagkit.llc(source, "x86_64", rules=[rule]).asm)[1]
        assert question.check(sorted(offsets)).passed, offsets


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
