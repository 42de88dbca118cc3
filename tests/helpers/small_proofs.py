"""What the prover says of a step from random_dags.py."""

from dagkit.prove.proof import PROVED
from dagkit.prove.refine import Prover
from dagkit.prove.steps import StepProver
from dagkit.prove.window import Rewrite
from dagkit.prove.world import Input, MemoryObject, World


def world_of(step):
    setting = step.setting
    inputs = {}
    for register, name in setting.names.items():
        is_undef = name in setting.may_be_undef
        may_be_poison = name in setting.may_be_poison
        inputs[register] = Input(name, None, may_be_poison, may_be_undef=is_undef, is_surely_undef=is_undef)
    return World(
        is_big_endian=setting.is_big_endian,
        scalar_booleans=setting.booleans,
        inputs=inputs,
        order={id: id for id in step.before.nodes},
        describe_object=lambda callee: MemoryObject(align=1),
        pointers_are_free=True,
        memory_holds_poison=True,
        inputs_may_be_undef=bool(setting.may_be_undef),
    )


def proofs_of(step):
    """By the whole claim, and by the shortcut if that proves the step."""
    world = world_of(step)
    has_undef = any(
        node.opcode == "undef" for dag in (step.before, step.after) for node in dag.nodes.values()
    )
    rewrite = Rewrite(step.before, step.after, step.replaced, step.edited)
    hints = step.replaced if len(step.before.nodes) % 2 else {}  # a dump has none
    proofs = {"whole": Prover(world).prove(step.before, step.after, hints)}
    if StepProver(world).holds_nearby(rewrite, has_undef):
        proofs["window"] = PROVED
    return proofs
