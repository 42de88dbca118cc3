"""One basic block's DAG, and the ways to make nodes in it. This is the `dag` that a rule is given."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import repeat
from typing import Any

from dagkit.dag.details import CastSpaces, MemOperand
from dagkit.dag.function import FunctionLowering
from dagkit.dag.graph import CSEMap, Edit, Graph
from dagkit.dag.known_bits import Analysis
from dagkit.dag.node import NO_FLAGS, Node, Value, require
from dagkit.dag.types import ValueType, ch, glue, i1, i32, i64, integer
from dagkit.errors import Error, Position
from dagkit.ir.values import Block
from dagkit.machine.ir import Register
from dagkit.ops import SHIFTS, from_float, signed
from dagkit.steps import Missed, Step, StepLog, explain

MAX_PARALLEL_CHAINS = 64  # editing a node costs its width, so a wider TokenFactor is built as a tree


class FruitlessSearches:
    """The stores that a long search has been through in vain, during one run of the combiner.

    Without these, each store of a group would repeat the search over the whole group.
    """

    def __init__(self) -> None:
        self.for_chains: set[Node] = set()
        self.for_merges: set[tuple[Value, ...]] = set()  # by operands: a store that gets others may merge


class SelectionDAG(Graph, Analysis):
    """A graph that records its steps, with a helper for each common kind of node.  In LLVM: SelectionDAG."""

    def __init__(self, function: FunctionLowering, block: Block, log: StepLog) -> None:
        self.function, self.block, self.log = function, block, log
        self.module = function.module
        self.target = function.target
        self.options = self.target.options
        self.shift_amount_type = self.target.shift_amount_type
        self.boolean_contents = self.target.boolean_contents
        cse = CSEMap(self.options["addrspacecast_cse"], self.options["record_lookups"])
        Graph.__init__(self, cse if self.options["cse"] else None)
        Analysis.__init__(self, self.target.known_bits, log.called)
        self.positions: dict[int, Position] = {}  # of the block's IR instructions, by `order`
        self.fruitless = FruitlessSearches()
        self.phase = "build"
        self.running: tuple[str, int | None] = ("", None)  # the rule that is being tried, and its node's id
        self.reason = ""  # what that rule has said with `because`
        self._declined: set[Hashable] = set()

    def position(self, node: Node) -> Position | None:
        """Where the IR instruction is that a node comes from."""
        return self.positions.get(node.order, self.function.source.position)

    def edit_refused(self, action: str) -> Error:
        error = super().edit_refused(action)
        error.position = self.positions.get(self.order, self.function.source.position)
        return error

    # The step record

    def because(self, reason: str) -> None:
        """Give the running rule's step this reason, in place of its docstring."""
        self.reason = reason

    def decline(self, reason: str) -> Value | None:
        """`return dag.decline("why")` leaves the node alone, and says why, once, in `result.missed`."""
        rule, node_id = self.running
        if (rule, node_id, reason) not in self._declined:
            self._declined.add((rule, node_id, reason))
            where = (self.phase, self.function.name, self.block.name, node_id)
            self.log.missed.append(Missed(rule, reason, *where, step=len(self.log.steps)))
        return None

    def note_answer(self, node: Node, masks: tuple[int, int]) -> None:
        if node not in self.edit.added:
            self.log.answers.setdefault(len(self.log.steps) - 1, {})[node.id, *masks] = None

    def record(self, code: Callable[..., Any], reason: str = "") -> Edit:
        """Close the current edit and make a step of it. The code's docstring is the default reason."""
        self.check_may_edit("call `dag.record`")
        edit, self.edit = self.edit, Edit()
        reason = reason or explain(code)[0] or f"{code.__name__} fired."
        step = Step(self.phase, code.__name__, reason, self.function.name, self.block.name, code)
        step.added = tuple([node.record() for node in edit.added])
        step.changed = tuple([node.record() for node in edit.changed if node not in edit.added])
        step.replaced = tuple([(old.ref, new.ref) for old, new in edit.replaced.items()])
        step.deleted = tuple([node.id for node in edit.deleted])
        step.root = self.root.ref
        if self.cse and self.cse.log:
            step.lookups = tuple(self.cse.log)
            self.cse.log.clear()
        self.log.steps.append(step)
        return edit

    # Making nodes

    def node(
        self,
        opcode: str,
        type: ValueType | Sequence[ValueType],
        *operands: Value,
        detail: Any = None,
        flags: Iterable[str] = (),
    ) -> Value:
        """The first result of a node with this result type, or these types.  In LLVM: getNode."""
        types = (type,) if isinstance(type, ValueType) else _as_types(type)
        are_values = all(map(isinstance, operands, repeat(Value)))
        if not (isinstance(opcode, str) and types and are_values):
            raise Error(
                f"dag.node takes an opcode, a type and values, not {(opcode, type, *operands)}; "
                "dag.constant(number, type) makes a value of a number"
            )
        if detail.__hash__ is None:  # a list, say, which cannot be part of a key
            require("node", Hashable, detail)
        if opcode in SHIFTS and len(operands) == 2:
            value, amount = operands
            operands = (value, self.resize(amount, self.shift_amount_type, "zero_extend"))
        node = self.get_node((opcode, types, operands, detail), _as_flags(flags) if flags else NO_FLAGS)
        return node.results[0]

    def constant(self, bits: int, type: ValueType) -> Value:
        """An integer, or the float with this bit pattern."""
        require("constant", ValueType, type)
        if isinstance(bits, float) and type.is_float:
            pattern = from_float(bits, type.bits)
            raise Error(f"dag.constant takes a float's bit pattern: {bits} as an {type} is {pattern:#x}")
        require("constant", int, bits)
        return self.node("ConstantFP" if type.is_float else "Constant", type, detail=bits & type.ones)

    def boolean(self, truth: bool, type: ValueType) -> Value:
        """True or false, as the target holds them in this type.  In LLVM: getBoolConstant."""
        true = -1 if self.boolean_contents == "zero_or_negative_one" else 1
        return self.constant(true if truth else 0, type)

    def undef(self, type: ValueType) -> Value:
        require("undef", ValueType, type)
        return self.node("undef", type)

    def setcc(
        self, a: Value, code: str, b: Value | int, type: ValueType = i1, *, flags: Iterable[str] = ()
    ) -> Value:
        """A comparison: `dag.setcc(x, "setlt", 0)`."""
        require("setcc", Value, a)
        require("setcc", str, code)
        other = self.constant(b, a.type) if isinstance(b, int) else b
        require("setcc", Value, other)
        return self.node("setcc", type, a, other, self.node("CondCode", ch, detail=code), flags=flags)

    def select(
        self, condition: Value, if_true: Value, if_false: Value, *, flags: Iterable[str] = ()
    ) -> Value:
        require("select", Value, condition, if_true, if_false)
        return self.node("select", if_true.type, condition, if_true, if_false, flags=flags)

    def resize(self, value: Value, type: ValueType, extension: str = "any_extend") -> Value:
        """An integer at another width: truncated, extended, or as it is.  In LLVM: getZExtOrTrunc."""
        require("resize", Value, value)
        require("resize", ValueType, type)
        if value.type == type:
            return value
        if value.constant is not None:
            number = signed(value.constant, value.type.bits) if extension == "sign_extend" else value.constant
            return self.constant(number, type)
        if value.is_undef and extension == "any_extend":
            return self.undef(type)
        return self.node("truncate" if type.bits < value.type.bits else extension, type, value)

    def bitcast(self, value: Value, type: ValueType) -> Value:
        require("bitcast", Value, value)
        return value if value.type == type else self.node("bitcast", type, value)

    def as_integer(self, value: Value) -> Value:
        require("as_integer", Value, value)
        return self.bitcast(value, integer(value.type.bits * value.type.lanes))

    def sign_extend_inreg(self, value: Value, narrow: ValueType) -> Value:
        """Copy the sign bit of the low, `narrow` part of a value to all the bits above it."""
        require("sign_extend_inreg", Value, value)
        require("sign_extend_inreg", ValueType, narrow)
        return self.node("sign_extend_inreg", value.type, value, self.node("ValueType", ch, detail=narrow))

    def lanes(self, value: Value) -> list[Value]:
        """The scalars in a vector. A scalar is its own single lane."""
        require("lanes", Value, value)
        if not value.type.is_vector:
            return [value]
        indices = (self.constant(lane, self.pointer_type()) for lane in range(value.type.lanes))
        return [self.node("extract_vector_elt", value.type.element, value, index) for index in indices]

    def pointer_type(self, space: int = 0) -> ValueType:
        require("pointer_type", int, space)
        return integer(self.function.layout.pointer_bits(space))

    def address_space_cast(self, pointer: Value, source: int, destination: int) -> Value:
        """Creation always asks the CSE map with both spaces in the key.  In LLVM: getAddrSpaceCast."""
        require("address_space_cast", int, source, destination)
        if source == destination:
            return pointer
        spaces = CastSpaces(source, destination)
        return self.node("addrspacecast", self.pointer_type(destination), pointer, detail=spaces)

    def offset(self, address: Value, bytes: int) -> Value:
        """An address so many bytes further on.  In LLVM: getMemBasePlusOffset."""
        require("offset", Value, address)
        require("offset", int, bytes)
        if bytes and address.opcode == "add" and address.operands[1].constant is not None:
            address, earlier_offset = address.operands
            bytes = (earlier_offset.detail + bytes) & address.type.ones
        return address + bytes if bytes else address

    def load(self, type: ValueType, chain: Value, address: Value, memory: MemOperand) -> tuple[Value, ...]:
        """The loaded value, and the chain that comes after the load."""
        require("load", MemOperand, memory)
        return self.node("load", (type, ch), chain, address, detail=memory).node.results

    def store(self, chain: Value, value: Value, address: Value, memory: MemOperand) -> Value:
        require("store", MemOperand, memory)
        return self.node("store", ch, chain, value, address, detail=memory)

    def token_factor(self, chains: Iterable[Value]) -> Value:
        """A chain that comes after all of these, and says nothing of their order among themselves."""
        require("token_factor", Iterable, chains)
        given = list(chains)
        require("token_factor", Value, *given)
        level = list(dict.fromkeys(given)) or [self.entry]
        while len(level) > 1:
            groups = [level[i : i + MAX_PARALLEL_CHAINS] for i in range(0, len(level), MAX_PARALLEL_CHAINS)]
            level = [self.node("TokenFactor", ch, *group) if len(group) > 1 else group[0] for group in groups]
        return level[0]

    def register(self, register: Register, type: ValueType) -> Value:
        require("register", Register, register)
        return self.node("Register", type, detail=register)

    def to_registers(self, value: Value, extension: str = "any_extend") -> list[Value]:
        """A value as registers hold it: widened, or in two halves, the low one first.
        In LLVM: getCopyToParts."""
        require("to_registers", Value, value)
        wide = self.resize(value, self.target.register_type(value.type), extension)
        is_split = len(self.target.register_parts(value.type)) == 2
        return list(halves(wide)) if is_split else [wide]

    def from_registers(self, parts: Sequence[Value], type: ValueType) -> Value:
        """The value that `to_registers` took apart.  In LLVM: getCopyFromParts."""
        require("from_registers", Sequence, parts)
        require("from_registers", Value, *parts)
        whole = pair(*parts) if len(parts) == 2 else parts[0]
        return self.resize(whole, type)

    def copy_to_reg(self, chain: Value, register: Register, value: Value, *glued: Value) -> tuple[Value, ...]:
        """The chain after the copy and, for a physical register, glue to hold its reader close."""
        require("copy_to_reg", Value, value)
        operands = (chain, self.register(register, value.type), value, *glued)
        types = (ch,) if register.is_virtual else (ch, glue)
        return self.node("CopyToReg", types, *operands).node.results

    def copy_from_reg(
        self, chain: Value, register: Register, type: ValueType, *glued: Value
    ) -> tuple[Value, ...]:
        """The value, the chain after the copy and, if glue came in, glue."""
        types = (type, ch, glue) if glued else (type, ch)
        return self.node("CopyFromReg", types, chain, self.register(register, type), *glued).node.results


def _as_types(given: object) -> tuple[ValueType, ...]:
    """A node's result types, from a list of them. Anything else gives none."""
    types = tuple(given) if isinstance(given, Iterable) else ()
    return types if all(isinstance(type, ValueType) for type in types) else ()


def _as_flags(given: Iterable[str]) -> frozenset[str]:
    """A node's flags, from a list of names or from a text such as "nuw nsw"."""
    require("node", Iterable, given)
    names = given.split() if isinstance(given, str) else list(given)
    require("node", str, *names)
    return frozenset(names)


def halves(value: Value) -> tuple[Value, Value]:
    """The low and the high 32 bits.  In LLVM: GetExpandedInteger."""
    dag = value.node.dag
    if value.constant is not None:
        return dag.constant(value.constant, i32), dag.constant(value.constant >> 32, i32)
    if value.is_undef:
        return dag.node("undef", i32), dag.node("undef", i32)
    if value.opcode == "build_pair":
        return value.operands[0], value.operands[1]
    whole = value if value.type == i64 else dag.node("bitcast", i64, value)
    low = dag.node("extract_element", i32, whole, dag.constant(0, i32))
    high = dag.node("extract_element", i32, whole, dag.constant(1, i32))
    return low, high


def pair(low: Value, high: Value) -> Value:
    """The i64 with these halves."""
    return low.node.dag.node("build_pair", i64, low, high)
