"""What the offline page holds. test_in_browser.py opens it."""

import json
import re

import pytest
from judges import DATA

import dagkit
from dagkit.errors import Source
from dagkit.llvm.runner import Flags
from dagkit.view import page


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


def test_a_long_compilation_keeps_the_end_of_each_phase(tmp_path, monkeypatch):
    monkeypatch.setattr(page, "MAX_STEPS", 15)
    result = dagkit.compile(additions(60), target="nvptx")
    result.save(tmp_path / "page.html")
    (side,) = data_of(tmp_path / "page.html")["overview"]["sides"]
    ends = {step.phase: index for index, step in enumerate(result.steps)}
    assert len(side["steps"]) == 15 and side["total"] == len(result.steps)
    assert set(ends.values()) <= {index for index, *_ in side["steps"]}


def test_the_page_of_a_dump_shows_the_dump(tmp_path):
    dump = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()
    (tmp_path / "page.html").write_text(page.dump_page(Source("dump.txt", dump)), encoding="utf-8")
    overview = data_of(tmp_path / "page.html")["overview"]
    assert (overview["sourceName"], overview["source"]) == ("Dump", dump)


def test_what_has_no_dags_is_refused_and_nothing_is_written(tmp_path):
    with pytest.raises(dagkit.Error, match="no DAG"):
        page.dump_page(Source("notes.txt", "hello"))
    with pytest.raises(dagkit.Error, match="expected top-level entity"):
        page.llvm_page(Source("notes.txt", "hello"), Flags())
    assert not list(tmp_path.iterdir())
