"""docs/supported-ir.md is true: each cell of its table of features, and each limit."""

import re

import pytest
from judges import DATA, ROOT, assemble, judge, run

import dagkit
from dagkit.ir import limits
from dagkit.run import executor, memory, sequential

PAGE = (ROOT / "docs" / "supported-ir.md").read_text("utf-8")
FEATURES, *_, LIMITS = (
    [[cell.strip() for cell in line.strip("|").split("|")] for line in table.splitlines()]
    for table in re.findall(r"(?m)(?:^\|.*\n)+", PAGE)
)
CELLS = {(row[0], target): cell for row in FEATURES[2:] for target, cell in zip(FEATURES[0][2:], row[2:])}
CASES = dict(case.split("\n", 1) for case in (DATA / "supported.ll").read_text("utf-8").split("\n;; ")[1:])


def case(feature, target):
    """In the cases, STACK stands for the address space of allocas."""
    return CASES[feature].replace("STACK", f"addrspace({5 if target == 'amdgpu' else 0})")


def test_the_table_has_a_row_for_each_case():
    assert [row[0] for row in FEATURES[2:]] == list(CASES)


@pytest.mark.parametrize("feature", CASES)
def test_each_case_is_valid_ir(feature):

    run(judge("opt"), "-disable-output", stdin=case(feature, "x86"))


@pytest.mark.parametrize(("feature", "target"), CELLS)
def test_cell(feature, target):
    if refusal := re.fullmatch(r"no: `(.+)`", CELLS[feature, target]):
        with pytest.raises(dagkit.Unsupported) as caught:
            dagkit.compile(case(feature, target), target)
        assert refusal[1] in caught.value.cause and caught.value.position
        return
    assert CELLS[feature, target] == "yes"
    result = dagkit.compile(case(feature, target), target)
    assemble(result)
    verdict = result.check(count=12)
    assert verdict.ok and not verdict.notes, verdict


def test_the_limits():
    actual = vars(limits) | vars(executor) | vars(memory) | vars(sequential)
    for _, stated, name in LIMITS[2:]:
        number, _, unit = stated.replace(",", "").partition(" ")
        assert int(number) << {"": 0, "MiB": 20}[unit] == actual[name.strip("`")], name
