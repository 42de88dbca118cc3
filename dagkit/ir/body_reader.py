"""Syntax trees to the blocks and instructions of one function."""

from dagkit.errors import Error, Position, Unsupported
from dagkit.ir import intrinsics
from dagkit.ir.attributes import CONVENTION, memory_effects, read_attributes
from dagkit.ir.metadata import attachment_kind
from dagkit.ir.syntax import Node, child, children, kind_of, name_of
from dagkit.ir.types import VOID, PointerType, Type
from dagkit.ir.value_reader import ValueReader
from dagkit.ir.values import TERMINATORS, Block, Function, Instruction, Local, Module, Value
from dagkit.ops.floats import FAST_MATH

_OTHER_SPELLINGS = {"cc0": "", "ccc": "", "cc71": "ptx_kernel", "cc91": "amdgpu_kernel"}


def convention_in(modifiers: Node) -> str:
    """The calling convention among the words before a function or a call. C's is the empty string."""
    word = next((str(word) for word in children(modifiers, "WORD") if CONVENTION.fullmatch(word)), "")
    return _OTHER_SPELLINGS.get("".join(word.split()), word)


class BodyReader(ValueReader):
    """Reads one body. A value that is used before its definition has a stand-in until the end."""

    def __init__(self, constants: ValueReader, module: Module, function: Function) -> None:
        super().__init__(constants.types, constants.symbols)
        self.constants, self.module, self.function = constants, module, function
        self.locals: dict[str, Local] = {}
        self.stand_ins: list[Local] = []
        self.blocks: dict[str, Block] = {}
        self.next_number = 0

    def read(self, body: list[Node]) -> None:
        for argument in self.function.arguments:
            self._define(argument)
        block = None
        for node in body:
            if isinstance(node, str) and block is not None:
                raise self.error(f"the block {block} must end with a terminator, such as ret or br", node)
            if kind_of(node) == "BLOCK_NAME":
                block = self._begin_block(name_of(node), self.types.lexer.position(node))
            elif kind_of(node) == "instruction":
                name, operation, *attachments = node.children
                self.types.here = self.types.lexer.position(name or operation.children[0])
                block = block or self._begin_block("", self.types.here)
                if instruction := self._instruction(name, operation):
                    self._attach(instruction, attachments)
                    block.append(instruction)
                    if instruction.opcode in TERMINATORS:
                        block = None
        if not self.function.blocks:
            raise Error("a function's body needs at least one block", self.function.position)
        self._resolve_forward_references()

    def _attach(self, instruction: Instruction, attachments: list[Node]) -> None:
        """An instruction's metadata may be dropped, except for what asks for a table of its addresses."""
        kinds = set(map(attachment_kind, attachments))
        if "pcsections" in kinds:
            raise Unsupported("the metadata !pcsections", instruction.position)
        instruction.is_noundef_load = instruction.opcode == "load" and "noundef" in kinds

    def _claim(self, name: str, position: Position | None) -> str:
        """Reserve a name. Whatever has none takes the next number."""
        name = name or str(self.next_number)
        if name in self.function.names:
            raise Error(f"%{name} is defined twice", position)
        if name.isdecimal() and len(name) < 20:
            self.next_number = int(name) + 1
        self.function.names[name] = 0
        return name

    def _define(self, value: Local) -> None:
        value.name = self._claim(value.name, value.position)
        self.locals[value.name] = value

    def _begin_block(self, name: str, position: Position) -> Block:
        name = self._claim(name, position)
        block = self.blocks.setdefault(name, Block(name))
        block.position = position
        self.function.blocks.append(block)
        return block

    def _block(self, token: Node) -> Block:
        name = name_of(token)
        return self.blocks.setdefault(name, Block(name, self.types.lexer.position(token)))

    def value(self, type: Type, node: Node) -> Value:
        if kind_of(node) != "LOCAL":
            return self.constants.value(type, node)
        known = self.locals.get(name_of(node))
        if known is not None and (known.type is type or known.type == type):
            return known
        self.stand_ins.append(Local(type, name_of(node), self.types.lexer.position(node)))
        return self.stand_ins[-1]

    def _resolve_forward_references(self) -> None:
        defined = set(self.function.blocks)
        for block in self.blocks.values():
            if block not in defined:
                raise Error(f"the block {block} is not defined", block.position)
        real: dict[int, Value] = {}
        for stand_in in self.stand_ins:
            if stand_in.name not in self.locals:
                raise Error(f"the value {stand_in} is not defined", stand_in.position)
            real[id(stand_in)] = value = self.locals[stand_in.name]
            if value.type != stand_in.type:
                cause = f"{value} has type {value.type}, but is used as {stand_in.type}"
                raise Error(cause, stand_in.position)
        users = dict.fromkeys(user for stand_in in self.stand_ins for user in stand_in.users)
        for user in users:
            user.set_operands(real.get(id(operand), operand) for operand in user.operands)

    def _instruction(self, name: Node, node: Node) -> Instruction | None:
        readers = {"phi": self._phi, "call": self._call, "ret": self._return, "branch": self._branch}
        instruction: Instruction | None = readers.get(node.data, self.operation)(node)
        if instruction is not None and instruction.type is not VOID:
            instruction.name = name_of(name) if name else ""
            self._define(instruction)
        elif name:
            raise self.error(f"this instruction has no result to call {name}", name)
        return instruction

    def _phi(self, node: Node) -> Instruction:
        opcode, flags, type, *incoming = node.children
        phi = self.begin(opcode, flags)
        phi.type = self.types.value_type(type)
        phi.set_operands(self.value(phi.type, value) for value in incoming[::2])
        phi.blocks = [self._block(label) for label in incoming[1::2]]
        return phi

    def _return(self, node: Node) -> Instruction:
        _, type_node, value = node.children
        type = self.types.value_type(type_node, allow_void=value is None)
        if value is None and type is not VOID:
            raise self.error(f"expected a value after 'ret {type}'")
        operands = [] if value is None else [self.value(type, value)]
        return Instruction("ret", VOID, operands, position=self.types.here)

    def _branch(self, node: Node) -> Instruction:
        operands = [self.typed(operand) for operand in children(node, "typed")]
        blocks = [self._block(label) for label in children(node, "LOCAL")]
        return Instruction(str(node.children[0]), VOID, operands, blocks=blocks, position=self.types.here)

    def _call(self, node: Node) -> Instruction | None:
        _, modifiers, result, callee, arguments, after, *_ = node.children
        name = name_of(callee) if kind_of(callee) == "GLOBAL" else ""
        if name.startswith(intrinsics.DROPPED):
            return None
        if (bundles := child(node, "bundles")) and name != "llvm.assume":  # which only makes promises
            raise Unsupported(f"the operand bundle {bundles.children[0][:80]}", self.types.here)
        flags = [str(word) for word in children(modifiers, "WORD") if word in FAST_MATH]
        if kind_of(result) == "function_type":
            result, parameters = result.children
            if children(parameters, "ELLIPSIS"):
                flags.append("vararg")
        type = self.types.value_type(result, allow_void=True)
        operands, attributes = [], []
        for argument in arguments.children:
            type_node, *rest = argument.children
            operands.append(self.value(self.types.value_type(type_node), rest[-1]))
            attributes.append(self.types.attributes(rest[0], type_node))
        if name.startswith("llvm."):
            intrinsics.modernize(intrinsics.base_name(name), operands, attributes)
            operands.append(intrinsics.declare(self.module, name, type, [value.type for value in operands]))
        else:
            operands.append(self.symbol(callee) if name else self.value(PointerType(), callee))
        here, convention = self.types.here, convention_in(modifiers)
        if convention not in ("", "fastcc", "coldcc", getattr(operands[-1], "convention", "")):
            raise Unsupported(f"a call with the calling convention {convention}", here)
        call = Instruction("call", type, operands, flags=flags, argument_attributes=attributes, position=here)
        call.convention, call.return_attributes = convention, self.types.attributes(modifiers, result)
        call.effects = memory_effects(read_attributes(self.types.lexer, after))
        return call
