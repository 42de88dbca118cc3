"""r281786, "AMDGPU: Allow some control flow intrinsics to be CSEd", and the annotator that it patched."""

from dagkit.ir.values import Block, Instruction, Value
from dagkit.passes.edges import FALSE, TRUE, incoming, set_incoming
from dagkit.passes.loops import Loop
from dagkit.switches import Switch
from dagkit.targets.amdgpu.annotate import Annotator, break_in_latch
from dagkit.targets.amdgpu.attributes import SIGNATURES, Attributes, control_intrinsic

ALL = frozenset(SIGNATURES)
BREAKS = frozenset({"break", "if.break", "else.break"})  # these only compute a mask; the rest write exec

BEFORE = Attributes(nomem=frozenset(), convergent=frozenset(), side_effects=ALL)
AFTER = Attributes(nomem=BREAKS, convergent=ALL, side_effects=ALL - BREAKS)


def break_at_each_exit(annotator: Annotator, loop: Loop, broken: Instruction) -> Value:
    """The lanes that have left a loop: each i1 phi behind its exit condition becomes a phi of masks.

    A condition that reaches five phis gets five identical if.breaks. And the result can be wrong: an
    i1 phi chooses for each lane, but a phi of masks chooses once for the wave. Every if.break starts
    again from `broken`, so the lanes that took an earlier exit in that iteration are forgotten.

    In LLVM: SIAnnotateControlFlow::handleLoopCondition, up to LLVM 7.
    """
    end = loop.latches[0].terminator
    masks: dict[Value, Value] = {}
    unfinished: list[tuple[Instruction, Instruction, bool]] = []

    def mask_for(condition: Value) -> Value:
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
        for source, value in incoming(phi):
            is_skip = phi.block is not None and source is annotator.loops.dominators.parent[phi.block]
            if value == FALSE or (is_skip and has_else_break):
                entries.append((source, broken))
            elif value == TRUE:
                entries.append((source, annotator.call("break", [broken], source.terminator)))
            else:
                entries.append((source, mask_for(value)))
        set_incoming(mask_phi, entries)
    return result


def add_skipping_lanes(annotator: Annotator, phi: Instruction, mask_phi: Instruction) -> Value | None:
    """If every lane that skipped an arm leaves the loop, add the `if`'s saved mask with an else.break."""
    join = phi.block
    assert join is not None
    restore = next((each for each in join.instructions if control_intrinsic(each) == "end.cf"), None)
    if restore is None or (annotator.loops.dominators.parent[join], TRUE) not in incoming(phi):
        return None
    return annotator.call("else.break", [restore.arguments[0], mask_phi], restore)


def attribute(name: str, help: str) -> Switch:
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
