"""r281786, "AMDGPU: Allow some control flow intrinsics to be CSEd", and the annotator that it patched.

An AMD GPU runs 64 threads, or *lanes*, as one *wave* with one program counter. The mask `exec` says which
lanes are on. Where lanes may disagree at a branch, an IR pass, the *annotator*, adds calls of intrinsics:

    if, else, loop, end.cf          turn lanes off and on again, by writing exec
    break, if.break, else.break     only compute a mask: the lanes that have left a loop

In 2016 the annotator could make the same `if.break` five times over. All five stayed, each as an
`s_or_b64`, since every intrinsic was taken to touch memory and to have side effects. The patch changes
three attributes, so that the compiler's ordinary CSE can merge the three breaks:

    nomem           Added to the breaks. The call's DAG node gets no chain. So two such nodes with the same
                    operands are one node, and an unused one is deleted.
    side_effects    Taken off the breaks. Machine passes neither merge nor move an instruction that has it.
    convergent      Added to all seven. The call may not move under another condition. `break` reads exec,
                    which is none of its operands, so in another block it could see other lanes.

The four that write exec keep their chain and their side effects: their order is what makes them right.

The patch itself is just BEFORE and AFTER. The rest of this file is the part of the annotator that repeated
the calls, and its successor. The old part can also lose a lane, with the patch or without.
"""

from dagkit.ir.values import Block, Instruction, Value
from dagkit.passes.edges import FALSE, TRUE, incoming, set_incoming
from dagkit.passes.loops import Loop
from dagkit.switches import Switch
from dagkit.targets.amdgpu.annotate import Annotator
from dagkit.targets.amdgpu.attributes import SIGNATURES, Attributes, control_intrinsic

# The patch: which intrinsics have each attribute.

BREAKS = frozenset({"break", "if.break", "else.break"})
WRITE_EXEC = frozenset({"if", "else", "loop", "end.cf"})
ALL = BREAKS | WRITE_EXEC

BEFORE = Attributes(nomem=frozenset(), convergent=frozenset(), side_effects=ALL)
AFTER = Attributes(nomem=BREAKS, convergent=ALL, side_effects=WRITE_EXEC)


# Where the repeated calls came from. The annotator calls `break_at_each_exit` or `break_in_latch` for a
# loop whose last block, its latch, ends in `br condition, exit, header`. `broken` is the mask of the lanes
# that left in earlier iterations, and the result is that mask after this iteration.


def break_at_each_exit(annotator: Annotator, loop: Loop, broken: Instruction) -> Value:
    """The lanes that have left a loop: each i1 phi behind its exit condition becomes a phi of masks.

    A condition that reaches five phis gets five identical if.breaks. And the result can be wrong: an
    i1 phi chooses for each lane, but a phi of masks chooses once for the wave. Every if.break starts
    again from `broken`, so the lanes that took an earlier exit in that iteration are forgotten.

    In LLVM: SIAnnotateControlFlow::handleLoopCondition, up to LLVM 7.
    """
    end = loop.latches[0].terminator
    masks: dict[Value, Value] = {}  # for each i1 phi seen so far, the mask that stands for it
    unfinished: list[tuple[Instruction, Instruction, bool]] = []  # mask phis that have no operands yet

    def mask_for(condition: Value) -> Value:
        """`broken`, with the lanes added in which the condition holds."""
        if not isinstance(condition, Instruction) or not condition.block:
            return annotator.call("if.break", [condition, broken], end)
        block = condition.block
        if not annotator.loops.contains(loop, block):
            return annotator.call("if.break", [condition, broken], loop.header.terminator)
        if condition.opcode != "phi" or block in annotator.loops.by_header:
            return annotator.call("if.break", [condition, broken], block.terminator)
        if condition not in masks:
            mask_phi = annotator.mask_phi("loop.phi", block)
            with_skippers = add_skipping_lanes(annotator, condition, mask_phi)
            masks[condition] = with_skippers or mask_phi
            unfinished.append((condition, mask_phi, with_skippers is not None))
        return masks[condition]

    result = mask_for(end.operands[0])
    while unfinished:
        phi, mask_phi, has_else_break = unfinished.pop()
        entries: list[tuple[Block, Value]] = []
        assert phi.block is not None
        fork = annotator.loops.dominators.parent[phi.block]  # lanes that come from here skipped an arm
        for source, value in incoming(phi):
            if value == FALSE or (source is fork and has_else_break):  # this edge adds no lane
                entries.append((source, broken))
            elif value == TRUE:  # every lane that takes this edge leaves
                entries.append((source, annotator.call("break", [broken], source.terminator)))
            else:
                entries.append((source, mask_for(value)))
        set_incoming(mask_phi, entries)
    return result


def add_skipping_lanes(annotator: Annotator, phi: Instruction, mask_phi: Instruction) -> Value | None:
    """An else.break that adds the lanes that an `if` turned off, if the phi says that they all leave."""
    join = phi.block
    assert join is not None
    fork = annotator.loops.dominators.parent[join]
    end_cf = next((call for call in join.instructions if control_intrinsic(call) == "end.cf"), None)
    if end_cf is None or (fork, TRUE) not in incoming(phi):
        return None
    skipping_lanes = end_cf.arguments[0]
    return annotator.call("else.break", [skipping_lanes, mask_phi], end_cf)


def break_in_latch(annotator: Annotator, loop: Loop, broken: Instruction) -> Value:
    """The lanes that have left a loop: one if.break in its latch adds this iteration's to the rest.

    In LLVM: SIAnnotateControlFlow::handleLoopCondition, since LLVM 8.
    """
    end = loop.latches[0].terminator
    return annotator.call("if.break", [end.operands[0], broken], end)


def attribute(name: str, help: str) -> Switch:
    """A switch that overrides one attribute of BEFORE or AFTER, with a set of intrinsics."""
    return Switch(name, help, dict.fromkeys(SIGNATURES), kind="set")


SWITCHES = [
    Switch(
        "annotator",
        "How AMDGPU loops track the lanes that have left: as today, or as in 2016, which repeats calls "
        "and can lose a lane.",
        {"sound": break_in_latch, "2016": break_at_each_exit},
    ),
    Switch(
        "cf_cse",
        "r281786 as a whole: break, if.break and else.break may be merged and moved. It presets nomem, "
        "convergent and side_effects.",
        {"on": AFTER, "off": BEFORE},
    ),
    attribute(
        "nomem", "The control-flow intrinsics without a chain, which may be merged, or deleted if unused."
    ),
    attribute("convergent", "The control-flow intrinsics that may not move under another condition."),
    attribute("side_effects", "The control-flow intrinsics that machine passes may neither merge nor move."),
]
