"""The wave simulator, judged by code that LLVM wrote."""

import csv

import pytest
from judges import DATA, judge, run

from dagkit.errors import Source
from dagkit.execute.executor import Assembly
from dagkit.execute.memory import Memory
from dagkit.execute.wave.simulator import WaveSimulator
from dagkit.ir.parser import parse

with (DATA / "c" / "expected.tsv").open() as file:
    ROWS = list(csv.DictReader(file, delimiter="\t"))


def simulate(ir, *flags):
    module = parse(Source("test.ll", ir))
    text = run(judge("llc"), "-mcpu=gfx900", *flags, stdin=ir)
    return WaveSimulator(Assembly(Source("llc.s", text), module)), Memory("amdgpu", module.layout)


@pytest.fixture(scope="module", params=["-O2", "-O0"])
def programs(request):
    return simulate((DATA / "c" / "amdgpu.ll").read_text(), request.param)


@pytest.mark.parametrize("function", dict.fromkeys(row["function"] for row in ROWS))
def test_c_programs_give_the_expected_results(programs, function):
    simulator, memory = programs
    rows = {3 * index: row for index, row in enumerate(row for row in ROWS if row["function"] == function)}
    lanes = {lane: [int(row["a"]), int(row["b"])] for lane, row in rows.items()}
    expected = {lane: [int(row["result"])] for lane, row in rows.items()}
    assert simulator.run(function, lanes, memory.copy()) == expected
