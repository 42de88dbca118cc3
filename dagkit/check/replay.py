"""The prover's counterexample, as an input that can be run."""

from contextlib import suppress

from dagkit.check.inputs import InputMaker
from dagkit.ir.types import PointerType
from dagkit.prove.proof import Refutation
from dagkit.run.arguments import OWN_BUFFER, Case
from dagkit.run.executor import Fault

NEAR = 4096  # two pointers that lie no further apart are taken to lead into one buffer


def as_case(example: Refutation, maker: InputMaker, style: str) -> Case:
    """What the example leaves open is made up. Its pointers are moved into buffers, at the same distances."""
    case = maker.case(style, [0])
    pieces, pointers = list(case.lanes[0]), dict[str, tuple[int, int]]()  # each with its space
    for index, parameter in enumerate(maker.parameters):
        wanted = example.inputs.get(parameter.name)
        if not isinstance(parameter.type, PointerType):
            pieces[index] = pieces[index] if wanted is None else wanted
            continue
        if OWN_BUFFER.intersection(parameter.attributes):
            continue
        for name, (space, pointer) in pointers.items():
            distance = None if wanted is None or name not in example.inputs else wanted - example.inputs[name]
            if distance is not None and abs(distance) < NEAR and space == parameter.type.space:
                pieces[index] = pointer + distance
        pointers[parameter.name] = (parameter.type.space, pieces[index])
    case.lanes[0] = tuple(pieces)

    memory = case.memory
    for (name, offset), byte in example.memory.items():
        with suppress(Fault, KeyError):  # it may lie outside the buffer, or behind a pointer that is computed
            if name in pointers:
                space, pointer = pointers[name]
                address = memory.address(space, pointer + offset)
            else:
                address = memory.globals[name.removeprefix("@")] + offset
            region = memory.find(address, 1, writing=True)
            region.put(address - region.start, 1, byte)
            region.is_changed = True
    return case
