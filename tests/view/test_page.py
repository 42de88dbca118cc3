"""What the offline page holds. test_in_browser.py opens it."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from judges import DATA, MISCOMPILES

import dagkit
from dagkit import cli
from dagkit.errors import Source
from dagkit.llvm.runner import Flags
from dagkit.view import sampling
from dagkit.view.comparison import Comparison
from dagkit.view.runs import CompilerRun

DUMP = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()


def data_of(path):
    return json.loads(re.search(r'id="data">(.*?)</script>', path.read_text(encoding="utf-8"))[1])


def additions(count):
    lines = (f"  %x{n + 1} = mul i32 %x{n}, %x{n // 2}" for n in range(count))
    return "\n".join(["define i32 @f(i32 %x0) {", *lines, f"  ret i32 %x{count}", "}"])


def test_a_short_compilation_has_every_step_and_needs_no_network(tmp_path):
    result = dagkit.compile(additions(3), target="nvptx")
    result.save(tmp_path / "page.html")
    assert len(data_of(tmp_path / "page.html")["frames"].keys() - {"start"}) == len(result.steps)
    assert not re.search(
        r"""(src|href)=["']http|import .* from""", (tmp_path / "page.html").read_text("utf-8")
    )


def test_a_long_file_keeps_the_end_of_each_phase_of_every_block_and_says_so(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(sampling, "MAX_STEPS", 40)
    source = "\n".join(additions(size).replace("@f", f"@f{n}") for n, size in enumerate([60, *[4] * 7]))
    (tmp_path / "long.ll").write_text(source)
    assert cli.main(["view", str(tmp_path / "long.ll"), "-o", str(tmp_path / "page.html")]) == 0
    (side,) = data_of(tmp_path / "page.html")["overview"]["sides"]
    steps, kept = dagkit.compile(source).steps, {index for index, *_ in side["steps"]}
    assert f"holds {len(kept)} of the {len(steps)} steps" in capsys.readouterr().err
    ends = {(step.function, step.block, step.phase): index for index, step in enumerate(steps)}
    assert set(ends.values()) <= kept
    singles = Counter(steps[index].function for index in kept - set(ends.values()))
    assert len(singles) == 8 and singles.total() <= 40 and max(singles.values()) <= 2 * min(singles.values())


def test_small_blocks_stay_whole_beside_a_large_one(monkeypatch):
    monkeypatch.setattr(sampling, "MAX_STEPS", 100)
    result = dagkit.compile(additions(80) + additions(3).replace("@f", "@g"), "nvptx")
    kept = sampling.steps_to_keep(CompilerRun.of_result(result))
    assert len(kept) < len(result.steps)
    assert all(index in kept for index, step in enumerate(result.steps) if step.function == "g")


def test_two_dumps_are_the_two_sides(tmp_path, capsys):
    first, second, output = (str(tmp_path / name) for name in ("a.txt", "b.txt", "page.html"))
    for path in (first, second):
        Path(path).write_text(DUMP)
    assert cli.main(["view", first, second, "-o", output]) == 0
    overview = data_of(Path(output))["overview"]
    assert [side["title"] for side in overview["sides"]] == ["a.txt", "b.txt"] and overview["fork"] is None
    assert cli.main(["view", first, second, "-o", second]) == 1 and Path(second).read_text() == DUMP
    Path(second).write_text(additions(1))
    assert cli.main(["view", first, second, "-o", output]) == 1
    assert "b.txt has no DAG" in capsys.readouterr().err


def test_the_page_of_a_dump_shows_the_dump(tmp_path):
    dagkit.explore(DUMP).save(tmp_path / "page.html")
    overview = data_of(tmp_path / "page.html")["overview"]
    assert (overview["sourceName"], overview["source"]) == ("Dump", DUMP)


def test_what_has_no_dags_is_refused():
    with pytest.raises(dagkit.Error, match="no DAG"):
        Comparison.of_dumps(Source("notes.txt", "hello"))
    with pytest.raises(dagkit.Error, match="expected top-level entity"):
        Comparison.of_llvm(Source("notes.txt", "hello"), Flags())


def test_llvms_own_flags_reach_it_beside_dagkit_and_are_refused_for_a_dump(tmp_path, capsys):
    stores = "store i8 1, ptr %p  %q = getelementptr i8, ptr %p, i64 1  store i8 2, ptr %q"
    (tmp_path / "input").write_text(f"define void @f(ptr %p) {{ {stores} ret void }}")
    words = ["view", "--llvm", "-combiner-store-merging=false", str(tmp_path / "input"), "-o", "-"]
    assert cli.main(words) == 0 and "movb" in capsys.readouterr().out
    (tmp_path / "input").write_text(DUMP)
    assert cli.main(words) == 1 and "would change nothing" in capsys.readouterr().err


def test_the_audit_picks_the_opening_step_only_if_nobody_else_has(tmp_path, capsys):
    path, page = MISCOMPILES / "merged-bytes.llvm14.txt", tmp_path / "page.html"

    def opening_phase_and_audit():
        data = data_of(page)
        return data["frames"]["start"]["phase"], data["audits"][0] and data["audits"][0]["status"]

    assert cli.main(["view", str(path), "-o", str(page)]) == 0 and "refutes" in capsys.readouterr().err
    assert opening_phase_and_audit() == ("combine", "refuted")
    dagkit.explore(path, phase="select").save(page)
    assert opening_phase_and_audit() == ("select", "refuted")
    assert cli.main(["view", str(path), "--audit", "0", "-o", str(page)]) == 0
    assert opening_phase_and_audit() == ("build", None)
    dagkit.explore(path, audit=1e-9).save(page)
    assert opening_phase_and_audit() == ("build", "unknown")
    with pytest.raises(dagkit.Error, match="time limit in seconds"):
        dagkit.explore(path, audit="yes")
