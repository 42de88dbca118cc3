"""What the GPUs share: memory that is split into address spaces, which both number alike."""

from dagkit.dag.rule import Node, Replacement, SelectionDAG
from dagkit.errors import Unsupported
from dagkit.ir.values import Function, GlobalValue
from dagkit.targets.base import Target

_HOLD_GLOBALS = (0, 1, 3, 4)  # generic, global, a workgroup's own, and constant


class GPU(Target):
    def home_space(self, value: GlobalValue) -> int:
        """Nothing lives in PTX's generic space: such a variable is put in global memory.
        In LLVM: GenericToNVVM."""
        space = value.type.space
        if isinstance(value, Function):
            raise Unsupported(f"the address of the function {value} on {self.name}", value.position)
        if space not in _HOLD_GLOBALS:
            raise Unsupported(f"a global variable in address space {space} on {self.name}", value.position)
        return space or self.memory_model.default


def refuse_impossible_access(dag: SelectionDAG, node: Node) -> Replacement:
    action, space, spaces = node.detail.action, node.detail.space, dag.target.spaces
    if space not in spaces.names or (action == "store" and space in spaces.constant):
        raise Unsupported(f"a {action} in address space {space} on {dag.target.name}", dag.position(node))
    return None
