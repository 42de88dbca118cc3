"""Comparisons and selects."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG, rule

_OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}
_MIRRORED = {"lt": "gt", "gt": "lt", "le": "ge", "ge": "le"}


def inverse(code: str, is_float: bool) -> str:
    """The condition that holds exactly when this one does not. For floats, a NaN changes sides."""
    if code in ("seto", "setuo"):
        return "setuo" if code == "seto" else "seto"
    prefix, test = code[:-2], code[-2:]
    if is_float:
        prefix = {"seto": "setu", "setu": "seto"}[prefix]
    return prefix + _OPPOSITE[test]


def swapped(code: str) -> str:
    """The condition to use when the operands change places."""
    prefix, test = code[:-2], code[-2:]
    return prefix + _MIRRORED.get(test, test)


@rule("setcc")
def compare_constant_to_the_right(dag: SelectionDAG, node: Node) -> Replacement:
    """c < x  ->  x > c, where an instruction can hold the constant.
    In LLVM: TargetLowering::SimplifySetCC."""
    a, b, code = node.operands
    return dag.setcc(b, swapped(code.detail), a, node.type) if a.constant is not None else None


@rule("xor")
def invert_compare(dag: SelectionDAG, node: Node) -> Replacement:
    """not (a < b)  ->  a >= b: the comparison can do the `not` for nothing.
    In LLVM: DAGCombiner::visitXOR."""
    compare, c = node.operands
    true = node.type.ones if dag.boolean_contents == "zero_or_negative_one" else 1
    if compare.opcode != "setcc" or c.constant != true:
        return None
    if not compare.has_one_use:
        return dag.decline("the comparison has other users, so it would be done twice")
    a, b, code = compare.operands
    return dag.setcc(a, inverse(code.detail, a.type.is_float), b, node.type)


@rule("select")
def decide_select(dag: SelectionDAG, node: Node) -> Replacement:
    """true ? a : b  ->  a, and c ? a : a  ->  a: there is nothing to choose.
    In LLVM: SelectionDAG::simplifySelect."""
    condition, if_true, if_false = node.operands
    if condition.constant is not None:  # every kind of boolean has the truth in its lowest bit
        return if_true if condition.constant & 1 else if_false
    if condition.is_undef or if_true is if_false:
        return if_true
    if if_true.is_undef:  # the other arm will do for undef, unless it is poison
        return if_false.apply("freeze")
    return if_true.apply("freeze") if if_false.is_undef else None


@rule("select")
def select_of_booleans(dag: SelectionDAG, node: Node) -> Replacement:
    """c ? a : false  ->  c & a, and c ? true : b  ->  c | b.  In LLVM: foldBoolSelectToLogic.

    A select ignores poison in the arm that it does not choose, and logic does not. So the arm is frozen.
    """
    condition, if_true, if_false = node.operands
    if node.type.bits != 1 or condition.type != node.type:
        return None
    if if_false.constant == 0:
        return condition & if_true.apply("freeze")
    if if_true.constant == 1:
        return condition | if_false.apply("freeze")
    return None
