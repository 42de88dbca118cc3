"""C as clang 22 emits it gives the same answers as cc's build, on every target and at every stage.

Set DAGKIT_ALL_BUILDS=1 to try every level of optimisation, with and without -g.
"""

import csv
import ctypes
import functools
import itertools
import os
import re

import pytest
from judges import DATA, assemble, judge, run

import dagkit

STAGES = ("ir", "dag", "asm")
PROGRAMS, SHAPES = DATA / "c" / "programs.c", DATA / "c" / "shapes.c"
CLANG_FLAGS = {
    "x86": ["--target=x86_64-linux-gnu"],
    "nvptx": ["--target=nvptx64-nvidia-cuda", "-march=sm_80"],
    "amdgpu": ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib"],
}
BUILDS = [("x86", "-O0 -g"), ("x86", "-O2"), ("nvptx", "-O1 -g"), ("amdgpu", "-O2")]
if os.environ.get("DAGKIT_ALL_BUILDS"):
    BUILDS = list(itertools.product(CLANG_FLAGS, [f"-O{n}{g}" for n in range(3) for g in ("", " -g")]))
INPUTS = [
    (0, 0),
    (1, 1),
    (6, 4095),
    (100, 27),
    (2**31, 2**32 - 1),
    (0xDEADBEEF, 0x3FC01235),
    (2**32 - 1, 2**31 + 6),
]


def names_in(source):
    return re.findall(r"(?m)^u32 (\w+)\(u32 a, u32 b\)", source.read_text())


def compare(result, name, rows, batch):
    """Each row is (a, b, the right answer). On AMDGPU, a batch of rows runs as the lanes of one wave."""
    if result.target.name == "x86":
        judge("cc")
    for stage, start in itertools.product(STAGES, range(0, len(rows), batch)):
        a, b, expected = map(list, zip(*rows[start : start + batch]))
        assert result.run(name, a, b, stage=stage) == expected, f"@{name} at stage {stage}"


@functools.lru_cache(1)
def saved(file):
    return dagkit.compile(DATA / "c" / f"{file}.ll")


@pytest.mark.parametrize("name", names_in(PROGRAMS))
@pytest.mark.parametrize("file", ["x86", "x86-O0-debug", "nvptx", "amdgpu"], scope="module")
def test_saved_ir_matches_the_table(file, name):
    table = csv.reader((DATA / "c" / "expected.tsv").read_text().splitlines(), delimiter="\t")
    rows = [tuple(map(int, row[1:])) for row in table if row[0] == name]
    assert len(rows) == 21
    compare(saved(file), name, rows, len(rows))


@pytest.mark.parametrize("file", ["x86", "x86-O0-debug", "nvptx", "amdgpu"], scope="module")
def test_saved_ir_assembles(file):
    assemble(saved(file))


@pytest.fixture(scope="module")
def built_by_cc(tmp_path_factory):
    library = tmp_path_factory.mktemp("c") / "shapes.so"
    checked = ["-fsanitize=undefined,float-cast-overflow", "-fsanitize-undefined-trap-on-error"]
    run(judge("cc"), "-w", "-shared", "-fPIC", "-ffp-contract=off", *checked, SHAPES, "-o", library, "-lm")
    return ctypes.CDLL(str(library))


def built_by_clang(target, flags):
    options = [*CLANG_FLAGS[target], *flags.split(), "-w", "-S", "-emit-llvm"]
    return dagkit.compile(run(judge("clang"), *options, SHAPES, "-o", "-"))


@pytest.mark.parametrize(("target", "flags"), BUILDS)
def test_shapes_match_cc(target, flags, built_by_cc, subtests):
    result = built_by_clang(target, flags)
    assemble(result)
    names = [name for name in names_in(SHAPES) if name in result.functions]  # only x86 has the calls
    assert len(names) >= 40
    for name in names:
        function = ctypes.CFUNCTYPE(*[ctypes.c_uint32] * 3)((name, built_by_cc))
        rows = [(a, b, function(a, b)) for a, b in INPUTS]
        with subtests.test(name):
            compare(result, name, rows, 1 if name == "writes_globals" else len(rows))  # lanes would race
