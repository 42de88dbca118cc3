"""The world of a block that dagkit compiled: what its IR allows."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from typing import Any

from dagkit.dag.convention import extension_of
from dagkit.dag.details import Symbol
from dagkit.dag.function import FunctionLowering
from dagkit.dag.types import value_types
from dagkit.ir import values as ir
from dagkit.machine.ir import FrameObject
from dagkit.prove.poison import is_passed_as_noundef, possibly_poison
from dagkit.prove.undefined import LARGEST_SLOT, Undefined, holds_undef
from dagkit.prove.world import Input, MemoryObject, World
from dagkit.targets.nodes import leave

_POINTER_PROMISES = frozenset(
    [
        "align",
        "byref",
        "byval",
        "captures",
        "dereferenceable",
        "dereferenceable_or_null",
        "noalias",
        "nocapture",
        "readnone",
        "readonly",
        "sret",
        "writeonly",
    ]
)


class FunctionWorld:
    """What the worlds of a function's blocks have in common."""

    def __init__(self, function: FunctionLowering) -> None:
        self.function, self.layout = function, function.layout
        self.possibly = Undefined(function.source, function.module, self.layout, surely=False)
        self.surely = (
            Undefined(function.source, function.module, self.layout, surely=True)
            if self.possibly.values or function.allocas
            else self.possibly
        )
        self.poisonous = possibly_poison(function.source)
        self.inputs = dict(self._arguments()) | dict(self._values_from_other_blocks())
        self.pointers_are_free = _pointers_are_free(function.source)
        self.indexes_stay_inside = all(made.opcode != "inttoptr" for made in function.source.instructions())
        self._blocks = {block.name: block for block in function.source.blocks}
        self._allocas = {slot: alloca for alloca, slot in function.allocas.items()}

    def of_block(self, name: str, order: Mapping[int, int]) -> World:
        target, block = self.function.target, self._blocks[name]
        calls = (call for call in block.instructions if call.opcode == "call" and not call.intrinsic)
        results = {number: self._input(call, 0, call.result_attributes) for number, call in enumerate(calls)}
        # A result in several registers would need a name for each.
        results = {number: known if "[" not in known.name else Input() for number, known in results.items()}
        loads = (load for load in block.instructions if load.opcode == "load")
        return World(
            scalar_booleans=target.boolean_contents,
            inputs=self.inputs | results if results else self.inputs,
            describe_object=cache(partial(self._describe, block)),
            pointer_bits=self.layout.pointer_bits,
            semantics=target.semantics,
            returns=frozenset(opcode for opcode, semantics in target.semantics.items() if semantics is leave),
            order=order,
            pointers_are_free=self.pointers_are_free,
            indexes_stay_inside=self.indexes_stay_inside,
            floats_are_strict=True,
            memory_holds_poison=not any(load.is_noundef_load for load in loads),
            memory_may_be_undef=self.possibly.is_in_memory,
            inputs_may_be_undef=bool(self.possibly.values) or self.possibly.is_in_memory,
        )

    def _input(self, value: ir.Local, piece: int, attributes: ir.Attributes) -> Input:
        types = value_types(value.type, self.layout)
        is_whole = len(types) == 1
        return Input(
            name=str(value) if is_whole else f"{value}[{piece}]",
            type=types[piece] if types else None,
            may_be_poison=value in self.poisonous,
            poison_is_harmless=not is_passed_as_noundef(value),
            may_be_undef=value in self.possibly.values,
            is_surely_undef=value in self.surely.values,
            extension=extension_of(attributes, "") if is_whole else "",
        )

    def _arguments(self) -> Iterator[tuple[Any, Input]]:
        pieces = [
            (argument, index)
            for argument in self.function.source.arguments
            for index in range(len(self.layout.pieces(argument.type)))
        ]
        for place in self.function.convention.arguments:
            if place.byval:
                continue
            argument, piece = pieces[place.pieces[0]]
            known = self._input(argument, piece, argument.attributes)
            if len(place.pieces) > 1:
                known = known._replace(
                    name=f"{argument} from lane {piece}" if piece else str(argument), type=None
                )
            elif known.type and known.type.bits > place.type.bits:
                known = known._replace(name=f"{known.name} from bit {place.shift}", type=None, extension="")
            if place.register is None:
                yield (place.area, place.offset), known._replace(size=place.type.size)
            elif copy := self.function.machine.live_ins.get(place.register):
                yield copy, known

    def _values_from_other_blocks(self) -> Iterator[tuple[Any, Input]]:
        for value, registers in self.function.registers.items():
            assert isinstance(value, ir.Local)
            is_split = len(registers) != len(self.layout.pieces(value.type))
            attributes = value.attributes if isinstance(value, ir.Argument) else {}
            for piece, register in enumerate(registers):
                # Only the convention extends a value. From block to block, its high bits are of no account.
                known = self._input(value, 0 if is_split else piece, attributes)._replace(extension="")
                yield (
                    register,
                    known._replace(name=f"part {piece} of {value}", type=None) if is_split else known,
                )

    def _describe(self, block: ir.Block, object: FrameObject | Symbol) -> MemoryObject:
        if isinstance(object, FrameObject):
            space = self.function.target.stack_space
            slot = MemoryObject(object.size, object.align, may_be_null=space != 0, space=space)
            if object not in self._allocas:
                return slot
            alloca, start = self._allocas[object], block.instructions[0]
            unset, surely_unset = (known.unset_bytes(alloca, start) for known in (self.possibly, self.surely))
            return slot._replace(
                unset=range(object.size) if LARGEST_SLOT in unset else unset, surely_unset=surely_unset
            )
        if not object.is_global:
            is_passed_on = any(place.byval for place in self.function.convention.arguments)
            is_ours = any(place.area == object for place in self.function.convention.arguments)
            return MemoryObject(
                align=1, is_private=not is_passed_on, space=object.space, holds_arguments=is_ours
            )
        module = self.function.module
        value = module.variables.get(object.name) or module.functions[object.name]
        is_weak = "extern_weak" in value.keywords
        may_be_null = is_weak or object.space != 0
        if not isinstance(value, ir.GlobalVariable):
            return MemoryObject(align=1, is_separate=False, may_be_null=may_be_null, space=object.space)
        size = 0 if is_weak else self.layout.size(value.value_type)
        # Arrays of no declared size, such as a GPU's dynamic shared memory, can start at the same address.
        is_separate = size > 0 and not (value.is_constant and "unnamed_addr" in value.keywords)
        undefs = range(size if value.initializer and holds_undef(value.initializer) else 0)
        return MemoryObject(
            size, value.align, is_separate, may_be_null, value.is_constant, unset=undefs, space=object.space
        )


def _pointers_are_free(function: ir.Function) -> bool:
    """Whether the IR says nothing of pointers and callees that its DAG does not show."""
    promises = [argument.attributes for argument in function.arguments]
    for instruction in function.instructions():
        if instruction.opcode == "alloca" or instruction.intrinsic == "assume":
            return False
        if instruction.opcode == "call" and not instruction.intrinsic:
            callee = instruction.operands[-1]
            if instruction.effects or not isinstance(callee, ir.Function) or callee.effects or callee.blocks:
                return False
            promises += [instruction.result_attributes, *instruction.argument_attributes]
            promises += [parameter.attributes for parameter in callee.arguments]
    return all(_POINTER_PROMISES.isdisjoint(attributes) for attributes in promises)
