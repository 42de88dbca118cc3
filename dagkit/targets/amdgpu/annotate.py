"""Finds the divergent branches of a structured function, and says with intrinsics how each changes exec."""

from itertools import count

from dagkit.errors import Error, Unsupported
from dagkit.ir import intrinsics
from dagkit.ir.cfg import closure
from dagkit.ir.types import I1, I64, VOID, PointerType, Type
from dagkit.ir.values import Argument, Block, Constant, Function, Instruction, Local, Undef, Value
from dagkit.passes.clean_up import remove_unreachable_blocks
from dagkit.passes.context import Context, Pass
from dagkit.passes.edges import FALSE, TRUE, incoming, set_incoming
from dagkit.passes.loops import Loops, form_lcssa
from dagkit.passes.structure import unstructured_block
from dagkit.passes.structurize import structurize
from dagkit.passes.uniformity import find_divergent
from dagkit.targets.amdgpu.attributes import SIGNATURES, branch_intrinsic, control_intrinsic

KERNELS = ("amdgpu_kernel", "spir_kernel")
PER_LANE_POINTERS = (PointerType(5), PointerType(0))  # private memory, and flat pointers that may reach it
UNIFORM_INTRINSICS = ("workgroup.id", "kernarg.segment.ptr", "implicitarg.ptr", "dispatch.ptr")


def divergent_values(function: Function, undef_differs: bool = False) -> set[Local]:
    """The arguments, instructions and branches of a structured function that may differ between lanes.

    A lane that brings undef to a phi usually does not count, since nobody cares what it holds.
    """

    def is_source(value: Local) -> bool:
        if isinstance(value, Argument):
            return function.convention not in KERNELS and "inreg" not in value.attributes
        assert isinstance(value, Instruction)
        has_undef = value.opcode == "phi" and any(isinstance(operand, Undef) for operand in value.operands)
        return (has_undef and undef_differs) or differs_by_itself(value)

    return find_divergent(function, is_source, exempt=wave_masks(function))


def differs_by_itself(instruction: Instruction) -> bool:
    """Whether an instruction can give two lanes different results for the same operands.
    In LLVM: GCNTTIImpl::isSourceOfDivergence."""
    if instruction.opcode == "load":
        return instruction.operands[0].type in PER_LANE_POINTERS
    if instruction.opcode == "freeze":  # each lane that brought undef to a phi has garbage of its own
        return isinstance(instruction.operands[0], Instruction)
    if instruction.opcode != "call":
        return False
    target, _, name = instruction.intrinsic.partition(".")
    return not target or (target == "amdgcn" and not name.startswith(UNIFORM_INTRINSICS))


def wave_masks(function: Function) -> set[Local]:
    """The i64 values that the control-flow intrinsics make and take, and the phis between them.

    A mask belongs to the wave and not to a lane, so it is uniform wherever it is.
    """
    work: list[Value] = []
    for call in filter(control_intrinsic, function.instructions()):
        work += [call, *call.arguments, *(user for user in call.users if user.opcode == "extractvalue")]
    starts = _masks_among(work)
    masks = closure(starts, lambda mask: _masks_among(mask.operands) if mask.opcode == "phi" else [])
    return {*masks}


def _masks_among(values: list[Value]) -> list[Instruction]:
    return [value for value in values if isinstance(value, Instruction) and value.type == I64]


def is_annotated(function: Function) -> bool:
    return any(map(control_intrinsic, function.instructions()))


def structurize_unless_annotated(function: Function, context: Context) -> None:
    """Annotated control flow keeps its shape, which its intrinsics depend on."""
    (remove_unreachable_blocks if is_annotated(function) else structurize)(function, context)


def annotate_control_flow(function: Function, context: Context) -> None:
    """A divergent branch  ->  intrinsics that turn lanes off and on again.

    In LLVM: SIAnnotateControlFlow.
    """
    if is_annotated(function):
        check_annotations(function)
    elif block := unstructured_block(function):
        cause = f"the control flow at {block} is not structured: run structurizecfg first"
        raise Error(cause, block.terminator.position)
    else:
        Annotator(function, context).run()


def check_annotations(function: Function) -> None:
    divergent = divergent_values(function)
    for block in function.blocks:
        if block.successors and block.terminator in divergent and not branch_intrinsic(block):
            cause = "a divergent branch with no intrinsic, in a function that is already annotated"
            raise Unsupported(cause, block.terminator.position)


def close_divergent_loops(function: Function, context: Context) -> None:
    """Put every loop that ends in `llvm.amdgcn.loop` in LCSSA form."""
    if latches := {block for block in function.blocks if branch_intrinsic(block) == "loop"}:
        form_lcssa(function, context, latches, exempt=wave_masks(function))


# What prepares control flow for instruction selection, in order, by the names that `dagkit opt` takes.
CONTROL_FLOW_PASSES: dict[str, Pass] = {
    "structurizecfg": structurize_unless_annotated,
    "si-annotate-control-flow": annotate_control_flow,
    "lcssa": close_divergent_loops,
}


class Annotator:
    """Walks the blocks in the order in which they run. The `annotator` switch picks how loops count lanes."""

    def __init__(self, function: Function, context: Context) -> None:
        self.function, self.context = function, context
        self.loops = Loops(function)
        self.saved: dict[Block, Instruction] = {}  # for a block, the mask of the lanes that are waiting there
        self.changed: dict[Block, None] = {}
        self.free_numbers = (name for name in map(str, count()) if name not in function.names)

    def run(self) -> None:
        divergent = divergent_values(self.function)
        for block in self.loops.order:
            if block in self.saved and self.is_else(block):
                self.annotate_else(block)
                continue
            if block in self.saved:
                self.close_control_flow(block)
            if len(block.successors) < 2:
                continue
            if block.terminator not in divergent:
                reason = f"all lanes take the branch in {block} the same way, so exec stays as it is"
                self.context.listing.decline(annotate_control_flow, reason, block.name)
            elif self.loops.is_back_edge(block, block.successors[1]):
                self.annotate_loop(block)
            else:
                self.annotate_if(block)

    def is_else(self, block: Block) -> bool:
        """Whether a join does nothing but send into the next arm just the lanes that skipped the last."""
        if len(block.successors) < 2 or self.loops.is_back_edge(block, block.successors[1]):
            return False
        condition, fork = block.terminator.operands[0], self.loops.dominators.parent[block]
        return (
            isinstance(condition, Instruction)
            and block.phis == block.instructions[:-1]
            and condition in block.phis
            and len(condition.operands) == 2
            and all(value == (TRUE if source is fork else FALSE) for source, value in incoming(condition))
        )

    def annotate_if(self, block: Block) -> None:
        """br c  ->  br if(c), which turns off the lanes where c is false.

        In LLVM: SIAnnotateControlFlow::openIf.
        """
        arm, join = block.successors
        self.branch_on(self.call("if", block.terminator.operands, block.terminator), block)
        reason = f"lanes may disagree in {block}: those that skip {arm} are turned off until {join}"
        self.context.listing.step(self.annotate_if, reason, self.take_changed())

    def annotate_else(self, block: Block) -> None:
        """end.cf(m), then if(the lanes of m)  ->  else(m).  In LLVM: SIAnnotateControlFlow::insertElse."""
        condition = block.terminator.operands[0]
        self.branch_on(self.call("else", [self.saved[block]], block.terminator), block)
        if isinstance(condition, Instruction) and not condition.users:
            condition.erase()
        reason = f"in {block} the lanes swap: those that waited now run {block.successors[0]}"
        self.context.listing.step(self.annotate_else, reason, self.take_changed())

    def annotate_loop(self, latch: Block) -> None:
        """br c, exit, header  ->  br loop(the lanes that have left), exit, header.

        In LLVM: SIAnnotateControlFlow::handleLoop.
        """
        end = latch.terminator
        after, header = end.blocks
        broken = self.mask_phi("phi.broken", header)
        left = self.context.options["annotator"](self, self.loops.by_header[header], broken)
        set_incoming(broken, [(latch, left), (self.loops.dominators.parent[header], Constant(I64, 0))])
        old = end.operands[0]
        end.set_operands([self.call("loop", [left], end)])
        self.erase_unused_phis(old)
        self.saved[after] = left
        reason = f"lanes leave the loop at {header} at different times: it repeats until all have left"
        self.context.listing.step(self.annotate_loop, reason, self.take_changed())

    def close_control_flow(self, block: Block) -> None:
        """Where lanes meet again  ->  end.cf(m), which turns the waiting ones back on.

        In LLVM: SIAnnotateControlFlow::closeControlFlow.
        """
        call = self.call("end.cf", [self.saved[block]], block.instructions[len(block.phis)])
        call.position = self.saved[block].position  # of the branch that turned them off
        reason = f"the lanes that were waiting for {block} are turned back on"
        self.context.listing.step(self.close_control_flow, reason, self.take_changed())

    def branch_on(self, pair: Instruction, block: Block) -> None:
        """`if` and `else` give a pair: whether any lane runs the arm, and the lanes that wait at its join."""
        end = block.terminator
        end.set_operands([self.extract(pair, 0, I1, end)])
        self.saved[end.blocks[1]] = self.extract(pair, 1, I64, end)

    def extract(self, pair: Instruction, index: int, type: Type, before: Instruction) -> Instruction:
        return self.insert(Instruction("extractvalue", type, [pair], indices=[index]), before)

    def call(self, name: str, arguments: list[Value], before: Instruction) -> Instruction:
        callee = intrinsics.declare(self.context.module, f"llvm.amdgcn.{name}", *SIGNATURES[name])
        return self.insert(Instruction("call", callee.return_type, [*arguments, callee]), before)

    def mask_phi(self, stem: str, block: Block) -> Instruction:
        phi = Instruction("phi", I64, name=self.function.fresh_name(stem))
        return self.insert(phi, block.instructions[0])

    def insert(self, instruction: Instruction, before: Instruction) -> Instruction:
        block = before.block
        assert block is not None
        instruction.position = block.terminator.position
        if instruction.type != VOID and not instruction.name:
            instruction.name = self.function.fresh_name(next(self.free_numbers))
        self.changed[block] = None
        return block.insert(block.instructions.index(before), instruction)

    def erase_unused_phis(self, condition: Value) -> None:
        work = [condition]
        while work:
            phi = work.pop()
            if isinstance(phi, Instruction) and phi.opcode == "phi" and phi.operands and not phi.users:
                assert phi.block is not None
                work += phi.operands
                self.changed[phi.block] = None
                phi.erase()

    def take_changed(self) -> list[Block]:
        changed, self.changed = list(self.changed), {}
        return changed
