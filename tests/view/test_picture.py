"""Pictures of DAGs, made here from dumps so that each test shows its whole input."""

import re
from xml.etree import ElementTree

import graphviz
import pytest
from judges import DATA

import dagkit
from dagkit.dag.snapshot import snapshot_at
from dagkit.errors import Error
from dagkit.llvm.dump import read_dump
from dagkit.view.boxes import NEIGHBOURHOOD, Scene, choose_boxes, scene_at
from dagkit.view.graphs import COLORS, render
from dagkit.view.picture import Picture

STEPS = read_dump((DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text())


def dag_of(*lines):
    return snapshot_at(read_dump("\n".join(lines)), 0)


def words(picture, **options):
    svg = ElementTree.fromstring(render(picture.to_graphviz(**options), "svg"))
    return [each.text.strip() for each in svg.iter("{http://www.w3.org/2000/svg}text") if each.text]


def stores(count, chained):
    """Stores with an address each, one after the other or side by side."""
    lines = ["t0: ch = EntryToken", "t1: i64,ch = CopyFromReg t0, Register:i64 %0"]
    for n in range(count):
        chain = f"t{2 * n + 1}" if chained and n else "t0"
        lines.append(f"t{2 * n + 2}: i64 = add t1, Constant:i64<{n}>")
        lines.append(f"t{2 * n + 3}: ch = store<(store (s8))> {chain}, Constant:i8<{n}>, t{2 * n + 2}")
    ends = [count - 1] if chained else range(count)
    return dag_of(*lines, "t9999: ch = TokenFactor " + ", ".join(f"t{2 * n + 3}" for n in ends))


def test_the_three_kinds_of_edge_differ_in_style_and_colour():
    graph = Picture(snapshot_at(STEPS, 0)).to_graphviz()
    assert isinstance(graph, graphviz.Digraph)
    assert set(re.findall(r'-> .*color="(#\w+)".*style=(\w+)', graph.source)) == {
        (COLORS["value"], "solid"),
        (COLORS["chain"], "dashed"),
        (COLORS["glue"], "dotted"),
    }


def test_a_steps_changes_are_marked_in_words():
    scene = scene_at(STEPS, 1)
    assert scene.marks == {12: "deleted", 15: "edited", 30: "new", 31: "new"}
    assert {"new", "edited", "replaced by t31"} <= set(words(Picture(scene.dag, scene)))


@pytest.mark.parametrize("chained", [True, False])
def test_68_similar_stores_fold_into_one_box(chained):
    boxes, hidden = choose_boxes(Scene(stores(68, chained)))
    assert (sorted(map(len, boxes.values())), hidden) == ([1, 1, 1, 68, 68], 0)
    assert words(Picture(stores(68, chained))).count("68 ×") == 2
    assert ("one after another" if chained else "side by side") in words(Picture(stores(68, chained)))
    assert words(Picture(stores(68, chained)), unfold=True).count("store") == 68


def test_stores_of_undef_fold_apart_from_the_store_of_a_value():
    ir = "define [69 x i32] @f() { %r = insertvalue [69 x i32] undef, i32 7, 0  ret [69 x i32] %r }"
    text = words(dagkit.compile(ir, "nvptx").dag("build"))
    assert "68 ×" in text and "undef" in text and text.count("NVPTXISD::StoreRetval") == 2


def test_a_changed_store_stays_out_of_the_fold():
    boxes, _ = choose_boxes(Scene(stores(68, chained=True), marks={43: "edited"}))
    assert boxes[43] == [43]


def test_a_big_dag_opens_on_the_change():
    dag = dag_of("t0: ch = EntryToken", *(f"t{n + 1}: i32 = add t{n}, Constant:i32<1>" for n in range(3000)))
    boxes, hidden = choose_boxes(Scene(dag, marks={1500: "new"}))
    assert len(boxes) == NEIGHBOURHOOD and hidden == 3001 - NEIGHBOURHOOD
    assert all(abs(box - 1500) <= NEIGHBOURHOOD // 2 for box in boxes)
    assert 7 in choose_boxes(Scene(dag), centre=7)[0]


@pytest.mark.parametrize("name", ["<img src=x onerror=1>|{", r"\N\G\n]", "&lt;b&gt; & é", '"};x->y{'])
def test_a_name_stays_text(name):
    dag = dag_of("t1: i64 = add t0, ExternalSymbol:i64'x'")
    leaf = dag.nodes[dag.nodes[1].operands[1][0]]
    dag.nodes[leaf.id] = leaf._replace(detail=f"'{name}'", printed=None)
    assert name in words(Picture(dag))


@pytest.mark.parametrize(("suffix", "start"), [("svg", b"<?xml"), ("png", b"\x89PNG"), ("dot", b"digraph")])
def test_saving(tmp_path, suffix, start, capfd):
    Picture(snapshot_at(STEPS, 0)).save(tmp_path / f"dag.{suffix}")
    assert (tmp_path / f"dag.{suffix}").read_bytes().startswith(start)
    assert capfd.readouterr().err == ""


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(Error, match=r"\.svg, \.png or \.dot"):
        Picture(snapshot_at(STEPS, 0)).save(tmp_path / "dag.pdf")
