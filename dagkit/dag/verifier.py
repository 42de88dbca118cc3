"""What a well-formed DAG looks like."""

from collections.abc import Container
from functools import cache

from dagkit.dag.details import CastSpaces, MemOperand, Symbol
from dagkit.dag.graph import Graph
from dagkit.dag.node import FLAGS, Node
from dagkit.dag.types import ValueType, glue
from dagkit.errors import Error
from dagkit.machine.ir import FrameObject, MachineBlock, Register
from dagkit.ops import OPCODES
from dagkit.ops.meaning import FAST_MATH_FLAGS, only_moves_floats
from dagkit.ops.shapes import Shape, fits

_DETAILS: dict[str, type] = {
    "Constant": int,
    "ConstantFP": int,
    "load": MemOperand,
    "store": MemOperand,
    "addrspacecast": CastSpaces,
    "GlobalAddress": Symbol,
    "ExternalSymbol": Symbol,
    "Register": Register,
    "FrameIndex": FrameObject,
    "BasicBlock": MachineBlock,
    "ValueType": ValueType,
}
_EXTENSIONS = ("any_extend", "zero_extend", "sign_extend")
_ORDERS = ("lt", "le", "gt", "ge")
_INTEGER_CONDITIONS = [f"set{test}" for test in ("eq", "ne", *_ORDERS)] + [f"setu{test}" for test in _ORDERS]
_FLOAT_CONDITIONS = [f"set{nan}{test}" for nan in "ou" for test in ("eq", "ne", *_ORDERS)]
_FLOAT_CONDITIONS += ["seto", "setuo", "settrue", "setfalse"]


@cache
def _shapes(types: tuple[ValueType, ...]) -> tuple[Shape, ...]:
    return tuple(Shape(*type, type.is_vector) for type in types)


def check_node(node: Node, own_opcodes: Container[str]) -> str | None:
    """What is wrong with one node, on a target that has these opcodes of its own.
    In LLVM: the assertions in getNode."""
    opcode, types = node.opcode, tuple([operand.type for operand in node.operands])
    if opcode in own_opcodes or node.instruction:
        holds = glue not in types[:-1]
    elif opcode in OPCODES:
        for flag in sorted(node.flags):
            if not _may_have(node, flag):
                return f"{opcode} has no flag '{flag}'"
        holds = fits(OPCODES[opcode].signature, _shapes(node.types), _shapes(types))
    else:
        return f"there is no opcode '{opcode}'"
    if opcode == "select":
        holds = holds and types[1] == types[2] == node.type
    elif opcode == "setcc":
        holds = holds and node.operands[2].opcode == "CondCode"
    elif opcode == "sign_extend_inreg":
        holds = holds and node.operands[1].opcode == "ValueType"
    if not holds:
        return f"{opcode}:{node.type} cannot have operands of types {types}"
    return None if node.instruction else _check_detail(node)


def _may_have(node: Node, flag: str) -> bool:
    if flag in FAST_MATH_FLAGS:
        has_floats = any(value.type.kind == "f" for value in (*node.operands, *node.results))
        return has_floats and not only_moves_floats(node.opcode)
    return flag in FLAGS and flag in OPCODES[node.opcode].flags


def _check_detail(node: Node) -> str | None:
    opcode, detail = node.opcode, node.detail
    kind = _DETAILS.get(opcode, object)
    if not isinstance(detail, kind):
        return f"the detail of {opcode} is of type {kind.__name__}, and cannot be {detail!r:.60}"
    if kind is int and not 0 <= node.detail <= node.type.ones:
        return f"{opcode}:{node.type} holds an unsigned bit pattern, and not {detail}: use dag.constant"
    if isinstance(detail, Symbol):
        return _check_symbol(node)
    if kind is MemOperand:
        return _check_access(node)
    if opcode == "setcc":
        compared, code = node.operands[0].type, node.operands[2].detail
        known = _FLOAT_CONDITIONS if compared.kind == "f" else _INTEGER_CONDITIONS
        if code not in known:
            return f"there is no comparison '{code}' of {compared}; there are {', '.join(known)}"
    return None


def _check_symbol(node: Node) -> str | None:
    symbol, module = node.detail, node.dag.module
    if symbol.offset or symbol.target_flags:
        return f"dagkit's symbols have no offset and no flags: use dag.offset on the address of {symbol!r}"
    if node.opcode.endswith("GlobalAddress"):
        value = module.variables.get(symbol.name) or module.functions.get(symbol.name)
        if value is None or not symbol.is_global or node.dag.target.home_space(value) != symbol.space:
            return f"the module has no {symbol!r} in the address space {symbol.space}"
    return None


def _check_access(node: Node) -> str | None:
    """In LLVM: the assertions in getLoad and getTruncStore."""
    memory, type = node.detail, node.type if node.opcode == "load" else node.operands[1].type
    if memory.action != node.opcode:
        return f"a {node.opcode} cannot have a MemOperand whose action is {memory.action!r}"
    if not isinstance(memory.type, ValueType) or memory.type.lanes != type.lanes:
        return f"a {node.opcode} of {type} cannot have {memory.type} in memory"
    is_narrower = 0 < memory.type.bits < type.bits and memory.type.kind == type.kind
    if memory.type.bits != type.bits and not is_narrower:
        return f"a {node.opcode} of {type} cannot have {memory.type} in memory"
    if memory.extension not in _EXTENSIONS:
        return f"there is no extension {memory.extension!r}; there are {', '.join(_EXTENSIONS)}"
    if not isinstance(memory.align, int) or memory.align < 1 or memory.align.bit_count() != 1:
        return f"an alignment is a power of two, and not {memory.align!r}"
    if memory.indexed or memory.atomic:
        return f"dagkit has no indexed or atomic {node.opcode}"
    return None


def verify(dag: Graph, own_opcodes: Container[str]) -> None:
    """Check the whole graph: no cycle, true use lists, well-formed nodes, and one user for each glue."""
    for node in dag.topological_order():
        problem = check_node(node, own_opcodes)
        if any(operand.node.deleted or node not in operand.node.users for operand in node.operands):
            problem = "an operand does not list it as a user"
        if node.types[-1] == glue and len(node.results[-1].users) > 1:
            problem = "its glue has more than one user"
        if problem:
            raise Error(f"broken DAG at {node}: {problem}")
