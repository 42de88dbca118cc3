"""The explorer matches blocks, steps and nodes by what they are, on code that no lesson has."""

import json
import re
from pathlib import Path

import nbformat
import pytest
from IPython.core.interactiveshell import InteractiveShell
from judges import DATA, MISCOMPILES

import dagkit
from dagkit.view import comparison
from dagkit.view.identity import Lives
from dagkit.view.magic import register

CLANG = (DATA / "faults" / "numbered-blocks.ll").read_text()
AVERAGE = "define i32 @average(i32 %x, i32 %y) {\n %s = add i32 %x, %y\n %r = udiv i32 %s, 2\n ret i32 %r\n}"
TWICE = """define i32 @f(i32 %x) {
  %a = add i32 %x, 1
  %b = xor i32 %a, 1
  %c = sub i32 %b, 1
  %d = add i32 %x, 1
  %r = mul i32 %c, %d
  ret i32 %r
}"""
# Compiler Explorer leaves out the triple, the attribute groups, the metadata and the comments.
COMPILER_EXPLORER = """define dso_local i32 @sum(ptr noundef readonly captures(none) %p, i32 noundef %n) local_unnamed_addr {
entry:
  %cmp4 = icmp sgt i32 %n, 0
  br i1 %cmp4, label %for.body, label %for.cond.cleanup

for.cond.cleanup:
  %s.0.lcssa = phi i32 [ 0, %entry ], [ %add, %for.body ]
  ret i32 %s.0.lcssa

for.body:
  %i = phi i32 [ %next, %for.body ], [ 0, %entry ]
  %s.05 = phi i32 [ %add, %for.body ], [ 0, %entry ]
  %arrayidx = getelementptr inbounds nuw i32, ptr %p, i32 %i
  %0 = load i32, ptr %arrayidx, align 4
  %big = tail call i32 @llvm.smax.i32(i32 %0, i32 0) #2
  %add = add nsw i32 %big, %s.05
  %next = add nuw nsw i32 %i, 1
  %exitcond.not = icmp eq i32 %next, %n
  br i1 %exitcond.not, label %for.cond.cleanup, label %for.body
}

declare i32 @llvm.smax.i32(i32, i32) #1
"""  # noqa: E501


def panels(explorer):
    return json.loads(json.dumps(explorer._browser.frame["panels"]))


def opcodes(panel):
    return sorted(node["opcode"] for node in panel["nodes"] if node.get("mark") != "deleted")


@pytest.mark.parametrize(
    ("source", "function", "loop"), [(CLANG, "dot", "7"), (COMPILER_EXPLORER, "sum", "for.body")]
)
def test_both_compilers_show_the_same_block_and_stage_or_nothing(source, function, loop):
    explorer = dagkit.explore(source, llvm=True, function=function, block=loop)
    ours, real = panels(explorer)
    assert ours["block"] == real["block"] == loop and "load" in opcodes(real)
    assert explorer.verdict.ok
    view = explorer._comparison
    for lead, side in enumerate(view.sides):
        for index, step in enumerate(side.steps):
            view.go(lead, index)
            assert view.shown()[lead] == (index, True)
            if shown := view.shown()[1 - lead]:
                twin = view.sides[1 - lead].steps[shown.step]
                assert (twin.function, twin.block) == (step.function, step.block)
                assert twin.root or {twin.rule, step.rule} == {"connect_blocks", "Machine code"}


def test_the_machine_phase_opens_on_the_stage_that_both_compilers_have():
    explorer = dagkit.explore(CLANG, llvm=True, function="dot", phase="machine")
    assert all("PHI" in "".join(row["html"] for row in each["rows"]) for each in panels(explorer))


def test_node_numbers_are_no_difference():
    explorer = dagkit.explore(AVERAGE, target="nvptx", phase="combine")
    explorer.controls["cse"].value = False
    assert explorer._browser.overview["fork"] is None

    explorer = dagkit.explore(TWICE, ["cse"], target="nvptx", ir_cse=False)
    explorer.controls["cse"].value = False
    fork = explorer._browser.overview["fork"]
    explorer._go(**fork)
    assert "%d = add" in panels(explorer)[fork["side"]]["reason"]
    assert [opcodes(each).count("add") for each in panels(explorer)] == [1, 2]


def test_a_step_is_known_by_the_node_that_it_replaces():
    """With CSE the shift exists already, so the step makes no node at all."""
    body = "%a = mul i32 %x, 8\n%b = shl i32 %x, 3\n%c = sub i32 %a, %b\nret i32 %c"
    rule = "multiply_by_power_of_two"
    explorer = dagkit.explore(f"define i32 @f(i32 %x) {{\n{body}\n}}", ["cse"], target="nvptx", phase=rule)
    explorer.controls["cse"].value = False
    assert [each.get("rule") for each in panels(explorer)] == [rule, rule]


def test_long_outputs_that_differ_are_not_called_the_same(monkeypatch):
    monkeypatch.setattr(comparison, "MAX_DIFFERING", 5)
    explorer = dagkit.explore(TWICE, ["cse", "store_retval_elim"], ir_cse=False, machine_cse=False)
    explorer.controls["store_retval_elim"].value = False
    assert explorer._browser.overview["sides"][1]["change"] == "same"
    explorer.controls["cse"].value = False
    assert explorer._browser.overview["sides"][1]["change"].startswith("differs")


def test_a_folded_node_has_an_heir_and_a_dead_store_has_none():
    def heirs(source):
        steps = [step for step in dagkit.compile(source, "nvptx").steps if step.root]
        steps = [step for step in steps if step.function == steps[0].function]
        first = {node.id: node.opcode for step in steps for node in step.added}
        return {
            first[id]: first.get(life.heir)
            for id, life in Lives(steps, range(len(steps))).items()
            if life.died
        }

    assert heirs(CLANG)["mul"] == "add"  # which is selected as a mad
    assert heirs(AVERAGE)["udiv"] == "srl"
    assert heirs("define i32 @f() { ret i32 undef }")["NVPTXISD::StoreRetval"] is None


def test_a_promoted_operation_ends_as_its_own_instruction():
    source = "define i32 @f(i8 %x, i8 %y) {\n %o = or i8 %x, %y\n %z = zext i8 %o to i32\n ret i32 %z\n}"
    result = dagkit.compile(source, "nvptx")
    found = Lives(result.steps, [index for index, step in enumerate(result.steps) if step.root])
    id = next(id for step in result.steps for line, id in step.defines if line == 2)
    while found[id].died:
        id = found[id].heir
    assert [line.text.split()[0] for line in result.asm_lines if line.node == ("0", id)] == ["or.b16"]


def test_an_edit_that_removes_the_place_goes_to_the_same_phase():
    explorer = dagkit.explore(CLANG, function="dot", block="7", phase="select")
    explorer.source = AVERAGE
    assert [(each["function"], each["phase"]) for each in panels(explorer)] == [("average", "select")]


def test_saving_writes_what_is_on_show(tmp_path):
    lines = (f"  %x{n + 1} = mul i32 %x{n}, %x{n}" for n in range(60))
    source = "\n".join(["define i32 @f(i32 %x0) {", *lines, "  ret i32 %x60", "}"])
    explorer = dagkit.explore(source, ["cse"], target="nvptx")
    explorer.controls["cse"].value = False

    def saved():
        explorer.save(tmp_path / "saved.dot")
        return (tmp_path / "saved.dot").read_text()

    explorer._go(0, None, centre=20)
    assert "Before: cse=on" in saved() and "Now: cse=off" in saved()
    on_show = [set(re.findall(r'id="box(\d+)"', each["svg"])) for each in panels(explorer)]
    assert [set(re.findall(rf"\tside{n}t(\d+) \[", saved())) for n in range(2)] == on_show
    assert "20" in on_show[0] and on_show[0] != on_show[1]
    explorer.step = 0
    assert saved().count("ret i32 %x60") == 2
    explorer.save(tmp_path / "saved.html")
    assert "Before: cse=on" in (tmp_path / "saved.html").read_text("utf-8")


def test_the_playground_saves_the_explorer_that_it_shows(tmp_path, monkeypatch):
    notebook = nbformat.read(Path(__file__).parents[2] / "notebooks" / "playground.ipynb", as_version=4)
    cells = [cell.source for cell in notebook.cells if cell.cell_type == "code"]
    shows, saves = (next(each for each in cells if word in each) for word in ("dagkit.explore(", ".save("))
    monkeypatch.chdir(tmp_path)
    names = {"dagkit": dagkit, "source": AVERAGE}
    exec(shows, names)
    names[shows.splitlines()[-1]].source = TWICE  # the learner edits what is on show
    exec(re.sub(r"(?m)^# ", "", saves), names)
    assert sorted(path.suffix for path in tmp_path.iterdir()) == [".html", ".svg"]
    for path in tmp_path.iterdir():
        saved = path.read_text("utf-8")
        assert "LLVM 22" in saved and "IMUL" in saved.upper() and "average" not in saved


def test_ir_passes_alone_are_not_compared_with_llvms_back_end():
    source = dagkit.example("select-loaded-private")
    for check in ("sound", "pr98987"):
        explorer = dagkit.explore(source, passes="instcombine", select_check=check)
        assert "llvm" not in explorer._browser.overview["choices"]
    with pytest.raises(dagkit.Error, match="no comparison"):
        dagkit.explore(source, passes="instcombine", llvm=True)


def test_a_request_for_what_is_no_longer_on_show_is_dropped():
    inputs = {"average": AVERAGE, "twice": TWICE}
    matrix = dagkit.matrix(inputs, "cse", lambda result: result.stats["nodes"])
    explorer, old = matrix.explorer, matrix.explorer._browser.overview
    matrix.choose("twice", True)
    step = explorer.step
    explorer._receive({"edit": "nonsense", "input": old["input"]})
    explorer._receive({"go": {"side": 0, "step": 0}, "serial": old["serial"]})
    assert (explorer.source, explorer.step) == (TWICE, step)


def test_the_switches_are_there_after_a_first_error_and_follow_the_triple():
    explorer = dagkit.explore(CLANG.replace("mul nsw", "mull"))
    assert explorer.error and "store_retval_elim" in explorer.controls
    explorer.source = AVERAGE
    explorer.controls["alias_depth"].value = 3
    assert explorer.result.options["alias_depth"] == 3


def test_the_magic_suggests_a_keyword():
    shell = InteractiveShell()
    register(shell, dagkit.explore)
    for word, advice in (("nvptx", "target=nvptx"), ("combine", "phase=combine")):
        with pytest.raises(dagkit.Error, match=advice):
            shell.run_cell_magic("dagkit", word, AVERAGE)


def test_only_what_a_dump_selects_is_called_a_machine_instruction():
    failure = "LLVM ERROR: Cannot select: t3: v2i32 = BUILD_VECTOR t1, t1\n  t1: i32 = EH_SJLJ_SETJMP t0"
    assert not any("machine" in each for each in panels(dagkit.explore(failure))[0]["meanings"].values())
    explorer = dagkit.explore(DATA / "dumps" / "llvm22-x86-fill-and-call.txt", phase="select")
    meanings = panels(explorer)[0]["meanings"]
    assert meanings["RET"] == "A machine instruction." and "machine" not in meanings["CopyToReg"]


def test_a_rule_that_never_fired_is_named():
    @dagkit.rule("sdiv")
    def idle(dag, node):
        return None

    (verdict,) = dagkit.explore(AVERAGE, target="nvptx", rules=[idle])._comparison.verdicts()
    assert verdict["idle"] and "idle: never called" in verdict["text"]


def fork_of(*dumps):
    explorer = dagkit.explore(dumps)
    fork = explorer._browser.overview["fork"]
    return fork and (fork["side"], explorer._comparison.sides[fork["side"]].steps[fork["step"]])


def test_two_dumps_differ_only_where_their_dags_do():
    dump = dagkit.llc(AVERAGE, "x86").dump
    renumbered = re.sub(r"\bt(\d+)\b", lambda name: f"t{900 - int(name[1])}", dump)
    quiet = re.sub(
        r"(?m)^(Combining:|Replacing| \.\.\. into:|With:|ISEL:|Morphed|Legaliz.*: t).*\n", "", dump
    )
    assert fork_of(dump, renumbered) is fork_of(dump, quiet) is fork_of(quiet, dump) is None

    _, step = fork_of(dump, dagkit.llc(AVERAGE.replace("udiv", "sdiv"), "x86").dump)
    assert (step.phase, step.is_printed) == ("build", True)
    _, step = fork_of(dump, dump.replace("= srl", "= sra"))
    assert (step.phase, step.is_printed) == ("combine", False) and "udiv" in step.reason
    longer = dump + dump.replace("average", "mean")
    assert [(side, step.function) for side, step in (fork_of(dump, longer), fork_of(longer, dump))] == [
        (1, "mean"),
        (0, "mean"),
    ]


def test_two_releases_differ_at_the_fold_that_was_mended():
    old, source = (MISCOMPILES / f"two-rotates{suffix}" for suffix in (".llvm14.txt", ".ll"))
    side, step = fork_of(old, dagkit.llc(source).dump)
    assert step.phase == "combine", (side, step)
