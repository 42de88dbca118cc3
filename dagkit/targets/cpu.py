"""What ordinary processors share: calls that pass values in registers and on a stack, and ELF files."""

from collections.abc import Iterator, Sequence
from typing import Any

from dagkit.dag.builder import Builder
from dagkit.dag.convention import Convention, Location, address_of, extension_of, pack, signature_at, unpack
from dagkit.dag.details import MemOperand, Symbol
from dagkit.dag.function import FunctionLowering
from dagkit.dag.node import Value
from dagkit.dag.patterns import folded
from dagkit.dag.selection_dag import SelectionDAG
from dagkit.dag.semantics import Machine, Operation
from dagkit.dag.types import ValueType, ch, glue, value_types
from dagkit.errors import Unsupported
from dagkit.ir import values as ir
from dagkit.ir.layout import align_to
from dagkit.ir.types import Type
from dagkit.machine.assembly import Line, elf_heading, elf_name, elf_variable
from dagkit.machine.ir import Register
from dagkit.switches import Options
from dagkit.targets.base import Target
from dagkit.targets.hardening import refuse_stack_guards
from dagkit.targets.nodes import leave, nothing, tables
from dagkit.targets.printer import ConstantPool, Printer

INCOMING = Symbol("incoming_arguments", is_global=False)  # where a function finds those on the stack
OUTGOING = Symbol("outgoing_arguments", is_global=False)  # at the stack pointer, while a call is set up
STACK_ALIGNMENT = 16
InRegisters = dict[Register, Value]  # what each physical register is to hold

# These pass values just as C does. The GPUs' conventions mean nothing here, so they count as C too.
_LIKE_C = ("fastcc", "x86_64_sysvcc", "ptx_", "amdgpu_", "spir_")
_GLUED = "It names the registers that the copies glued before it have filled."
_AROUND_CALLS = [
    (["callseq_start"], nothing, "Begins a call: it makes room on the stack for so many bytes of arguments."),
    (["callseq_end"], nothing, "Ends a call: it gives the arguments' bytes back to the stack."),
]


class CPU(Target):
    """A subclass gives the `convention`, and patterns for `callseq` nodes, the call and the return."""

    call_opcode, return_opcode = "call", "return"
    printer: type[Printer] = Printer

    def __init__(self, triple: str, cpu: str, features: str, options: Options) -> None:
        super().__init__(triple, cpu, features, options)
        meanings, semantics = tables(
            *_AROUND_CALLS,
            ([self.call_opcode], _call, f"Calls a function. {_GLUED}"),
            ([self.return_opcode], leave, f"Returns. {_GLUED}"),
        )
        self.meanings, self.semantics = {**meanings, **self.meanings}, {**semantics, **self.semantics}

    def check_convention(self, function: ir.Function) -> None:
        if function.convention and not function.convention.startswith(_LIKE_C):
            cause = f"the calling convention {function.convention} on {self.name}"
            raise Unsupported(cause, function.position)

    def check_subtarget(self, function: ir.Function) -> None:
        """Refuse a function whose own `cpu` or `features` the code would not obey."""

    def words(self, function: ir.Function, word: ValueType) -> tuple[list[Location], list[Location]]:
        """The arguments and the result, cut into integers of one type. They do not yet say where."""

        def cut(values: Sequence[tuple[Type, ir.Attributes]]) -> Iterator[Location]:
            pieces = [(piece, its) for type, its in values for piece in value_types(type, self.layout)]
            for index, (type, attributes) in enumerate(pieces):
                if not type.is_integer or "byval" in attributes:
                    what = "a byval argument" if type.is_integer else f"a floating-point value ({type})"
                    raise Unsupported(f"passing {what} on {self.name}", function.position)
                whole = Location(range(index, index + 1), word, extension=extension_of(attributes))
                yield from (whole._replace(shift=shift) for shift in range(0, type.bits, word.bits))

        self.check_convention(function)
        arguments = [(argument.type, argument.attributes) for argument in function.arguments]
        return list(cut(arguments)), list(cut([(function.return_type, function.return_attributes)]))

    def lower_call(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        """callseq_start, the arguments, the call, callseq_end and the results, all on one chain. Glue keeps
        each copy to or from a physical register next to the call.  In LLVM: TargetLowering::LowerCall."""
        dag, signature = builder.dag, signature_at(call)
        if isinstance(call.operands[-1], ir.Function):
            signature.keywords = call.operands[-1].keywords
        else:
            signature.convention = call.convention
        convention = self.convention(signature).moved_to(OUTGOING)._replace(signature=signature)
        builder.function.calls.append(signature)
        pieces = [piece for argument in call.arguments for piece in builder.pieces(argument)]
        callee = builder.scalar(call.operands[-1])
        size = folded(dag.constant(align_to(convention.stack_bytes, STACK_ALIGNMENT), callee.type))

        chain = dag.node("callseq_start", ch, builder.root(), size)
        on_stack = [location for location in convention.arguments if location.area]
        stores = [self.put_on_stack(dag, chain, location, pieces) for location in on_stack]
        chain = dag.token_factor(stores or [chain])
        chain, *held = copy_to_registers(dag, chain, self.call_registers(dag, convention, pieces))
        callee = folded(callee) if callee.opcode == "GlobalAddress" else callee
        made = dag.node(self.call_opcode, (ch, glue), chain, callee, *held, detail=convention)
        chain, glued = made.node.results
        chain, glued = dag.node("callseq_end", (ch, glue), chain, size, glued).node.results

        results: dict[int, Value] = {}
        for location in convention.results:
            assert location.register is not None
            value, chain, glued = dag.copy_from_reg(chain, location.register, location.type, glued)
            unpack(dag, location, value, builder.types(call.type), results)
        dag.root = chain
        return list(results.values())

    def call_registers(self, dag: SelectionDAG, convention: Convention, pieces: list[Value]) -> InRegisters:
        return in_registers(dag, convention.arguments, pieces)

    def put_on_stack(self, dag: SelectionDAG, chain: Value, where: Location, pieces: list[Value]) -> Value:
        address = address_of(dag, where)
        memory = MemOperand("store", where.type, align=where.align)
        return dag.store(chain, pack(dag, where, pieces), address, memory)

    def lower_intrinsic(self, builder: Builder, call: ir.Instruction) -> list[Value]:
        if call.intrinsic.startswith("va_"):
            raise Unsupported(f"defining a variadic (varargs) function: llvm.{call.intrinsic}", call.position)
        return super().lower_intrinsic(builder, call)

    def lower_return(self, builder: Builder, chain: Value, pieces: list[Value]) -> Value:
        values = in_registers(builder.dag, builder.function.convention.results, pieces)
        return builder.dag.node(self.return_opcode, ch, *copy_to_registers(builder.dag, chain, values))

    def symbol_name(self, name: str) -> str:
        return elf_name(name)

    def print_module(self, module: ir.Module, functions: Sequence[FunctionLowering]) -> list[Line]:
        lines = [Line("\t.text")]
        constant_pool: ConstantPool = {}
        # A file's processors and stack guards mean nothing once it is compiled for another architecture.
        is_for_this_target = not module.triple or self.triple_for(module.triple)
        for number, function in enumerate(functions):
            if is_for_this_target:
                self.check_subtarget(function.source)
                refuse_stack_guards(function)
            name = self.symbol_name(function.name)
            heading = elf_heading(function.source, name, "function", max(function.source.align, 16))
            lines += [Line(""), *(Line(text, function.name) for text in heading)]
            lines += self.printer(function, number, constant_pool).body()
            lines.append(Line(f"\t.size {name}, .-{name}", function.name))
        lines += map(Line, self.print_data(module))
        lines += map(Line, _print_constant_pool(constant_pool))
        for value in (*module.variables.values(), *module.functions.values()):
            if "extern_weak" in value.keywords:
                lines.append(Line(f"\t.weak {self.symbol_name(value.name)}"))
        return [*lines, Line('\t.section .note.GNU-stack,"",@progbits')]

    def print_data(self, module: ir.Module) -> Iterator[str]:
        for variable in module.variables.values():
            yield from elf_variable(variable, module.layout, self.symbol_name, allow_relative=True)


def _print_constant_pool(constant_pool: ConstantPool) -> Iterator[str]:
    if constant_pool:
        yield from ("", '\t.section .rodata.cst8,"aM",@progbits,8', "\t.p2align 3")
        yield from (f"{label}:\t.quad {bits:#x}" for bits, label in constant_pool.items())


def in_registers(dag: SelectionDAG, locations: Sequence[Location], pieces: list[Value]) -> InRegisters:
    return {location.register: pack(dag, location, pieces) for location in locations if location.register}


def copy_to_registers(dag: SelectionDAG, chain: Value, values: InRegisters) -> list[Value]:
    """Gives what the reader of these registers takes as operands: the chain, their names, and the glue."""
    glued: list[Value] = []
    for register, value in values.items():
        chain, *glued = dag.copy_to_reg(chain, register, value, *glued)
    return [chain, *(dag.register(register, value.type) for register, value in values.items()), *glued]


def _call(machine: Machine, node: Operation) -> list[Any]:
    machine.call(node.operands[0], node.detail)
    return []
