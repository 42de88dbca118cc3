"""What a well-formed DAG looks like."""

from dagkit.dag.graph import Graph
from dagkit.dag.node import MemOperand, Node
from dagkit.dag.opcodes import COMMUTATIVE, EXTENSIONS, MEANINGS
from dagkit.dag.types import ch, glue
from dagkit.errors import Error
from dagkit.ir.semantics import DIVISIONS, SHIFTS

# For nodes whose operands all have the result's type: how many there are.
_UNIFORM = {
    **dict.fromkeys(("abs", "ctpop", "ctlz", "cttz", "bswap", "bitreverse", "fneg", "fabs", "freeze"), 1),
    **dict.fromkeys((*COMMUTATIVE, *DIVISIONS, "sub", "fadd", "fsub", "fmul", "fdiv"), 2),
    **dict.fromkeys(("fshl", "fshr"), 3),
}


def check_node(node: Node) -> str | None:
    """What is wrong with one node, if anything.  In LLVM: the assertions in getNode."""
    opcode, result = node.opcode, node.type
    types = [operand.type for operand in node.operands]
    if opcode in _UNIFORM:
        fits = types == [result] * _UNIFORM[opcode] and result.bits > 0
    elif opcode in SHIFTS:
        fits = len(types) == 2 and types[0] == result and types[1].is_integer
    elif opcode in (*EXTENSIONS, "truncate"):
        fits = len(types) == 1 and types[0] != result and (types[0] > result) == (opcode == "truncate")
    elif opcode == "select":
        fits = types[1:] == [result, result]
    elif opcode == "setcc":
        fits = len(types) == 3 and types[0] == types[1] and node.operands[2].opcode == "CondCode"
    elif opcode == "TokenFactor":
        fits = set(types) == {ch}
    elif opcode in ("load", "store"):
        count = 2 if opcode == "load" else 3
        fits = len(types) == count and types[0] == ch and isinstance(node.detail, MemOperand)
    elif opcode not in MEANINGS and opcode not in node.dag.target.meanings and not node.instruction:
        return f"there is no opcode '{opcode}'"
    else:
        fits = glue not in types[:-1]
    return None if fits else f"{opcode}:{result} cannot have operands of types {tuple(types)}"


def verify(dag: Graph) -> None:
    """Check the whole graph: no cycle, true use lists, well-formed nodes, and one user for each glue."""
    for node in dag.topological_order():
        problem = check_node(node)
        if any(operand.node.deleted or node not in operand.node.users for operand in node.operands):
            problem = "an operand does not list it as a user"
        if node.types[-1] == glue and len(node.results[-1].users) > 1:
            problem = "its glue has more than one user"
        if problem:
            raise Error(f"broken DAG at {node}: {problem}")
