"""Whether one small DAG refines another, by trying every input and every choice.

This is the prover's judge. It follows the model in docs/proofs.md, and imports nothing of dagkit.

A value is the set of what a use may see: numbers, POISON, or a Stained number.
Only undef gives it more than one member.

Two things are wider than four bits, and are enumerated by their symmetry:
- A byte is only moved, never computed with, above its two lowest bits. So its six high bits behave alike,
  and are all 0 or all 1.
- A pointer is only an address. So only its alignment and its distance from the other pointer matter.
"""

from functools import cache
from itertools import combinations, product
from typing import NamedTuple

POISON, UNDEFINED = "poison", "undefined behaviour"
POISONED = frozenset([POISON])
BYTES = (0, 1, 2, 3, 0xFC, 0xFD, 0xFE, 0xFF)
POINTERS = {"p": (64, 65), "q": range(61, 69)}
DIVISIONS = ("udiv", "urem", "sdiv", "srem")
MAX_RUNS = 2000


class TooLarge(Exception):
    """There are more cases than a test has time for."""


class Stained(NamedTuple):
    """What a widened load gives if only some of its bytes are poison."""

    number: int
    poison_bits: int


class Odometer:
    """Goes through every way to answer the questions that are really asked."""

    def __init__(self):
        self.answers = {}
        self.remaining = []

    def pick(self, question, options):
        if question not in self.answers:
            first, *others = options
            self.answers[question] = first
            self.remaining.append((question, others))
        return self.answers[question]

    def __iter__(self):
        while True:
            yield self
            while self.remaining and not self.remaining[-1][1]:
                question, _ = self.remaining.pop()
                del self.answers[question]
            if not self.remaining:
                return
            question, others = self.remaining[-1]
            self.answers[question] = others.pop()


# ---- Arithmetic


def ones(bits):
    return (1 << bits) - 1


def signed(number, bits):
    return number - (1 << bits) if number >> (bits - 1) else number


def fits_signed(number, bits):
    return -(1 << bits - 1) <= number < 1 << bits - 1


@cache
def numbers(bits):
    if bits == 8:
        return BYTES
    if bits == 16:
        return tuple(high << 8 | low for high, low in product(BYTES, BYTES))
    return tuple(range(1 << bits))


def divide(opcode, flags, bits, a, b):
    if b in (POISON, 0):
        return UNDEFINED
    is_signed = opcode.startswith("s")
    if is_signed and b == ones(bits) and a in (POISON, 1 << bits - 1):
        return UNDEFINED
    if a == POISON:
        return POISON
    if is_signed:
        a, b = signed(a, bits), signed(b, bits)
    quotient = int(a / b)
    remainder = a - quotient * b
    if opcode.endswith("rem"):
        return remainder
    return POISON if remainder and "exact" in flags else quotient


def wrapping(operation, flags, bits, a, b):
    if "nuw" in flags and not 0 <= operation(a, b) <= ones(bits):
        return POISON
    if "nsw" in flags and not fits_signed(operation(signed(a, bits), signed(b, bits)), bits):
        return POISON
    return operation(a, b)


def shift(opcode, flags, bits, a, amount):
    if amount >= bits:
        return POISON
    if opcode == "shl":
        return wrapping(lambda number, _: number << amount, flags, bits, a, 0)
    if "exact" in flags and a & ones(amount):
        return POISON
    return (signed(a, bits) if opcode == "sra" else a) >> amount


def compare(code, bits, a, b):
    relation = code.removeprefix("set")
    if relation.startswith("u"):
        relation = relation[1:]
    else:
        a, b = signed(a, bits), signed(b, bits)
    return {"eq": a == b, "ne": a != b, "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}[relation]


def select(true, condition, a, b):
    if condition == POISON:
        return POISON
    if condition not in (0, true):
        return UNDEFINED
    return a if condition else b


class Operation(NamedTuple):
    opcode: str
    flags: frozenset
    bits: int
    operand_bits: int
    true: int  # the boolean that a setcc gives, or that a select takes
    detail: object  # a comparison's name, or the bits that an any_extend adds
    has_constant: bool  # as its second operand


def on_numbers(operation, a, b=None):
    opcode, flags, bits, operand_bits, true, detail, _ = operation
    match opcode:
        case "add":
            return wrapping(int.__add__, flags, bits, a, b)
        case "sub":
            return wrapping(int.__sub__, flags, bits, a, b)
        case "mul":
            return wrapping(int.__mul__, flags, bits, a, b)
        case "and":
            return a & b
        case "or":
            return POISON if "disjoint" in flags and a & b else a | b
        case "xor":
            return a ^ b
        case "shl" | "srl" | "sra":
            return shift(opcode, flags, bits, a, b)
        case "umin":
            return min(a, b)
        case "smax":
            return max(signed(a, bits), signed(b, bits))
        case "abs":
            return POISON if "edge_poison" in flags and a == 1 << bits - 1 else abs(signed(a, bits))
        case "ctlz":
            return POISON if "edge_poison" in flags and a == 0 else bits - a.bit_length()
        case "setcc":
            return true if compare(detail, operand_bits, a, b) else 0
        case "truncate":
            loses_bits = "nuw" in flags and a > ones(bits)
            loses_sign = "nsw" in flags and not fits_signed(signed(a, operand_bits), bits)
            return POISON if loses_bits or loses_sign else a
        case "zero_extend":
            return POISON if "nneg" in flags and signed(a, operand_bits) < 0 else a
        case "sign_extend":
            return signed(a, operand_bits)
        case "any_extend":
            return detail | a
    raise NotImplementedError(opcode)


def stained(number, poison_bits):
    return Stained(number, poison_bits) if poison_bits else number


def only_moves_bits(operation):
    if operation.opcode in ("truncate", "zero_extend", "sign_extend", "any_extend"):
        return not operation.flags
    return operation.opcode in ("shl", "srl", "sra", "and") and operation.has_constant and not operation.flags


def outcome(operation, first, *others):
    if isinstance(first, Stained) and only_moves_bits(operation):
        number = outcome(operation, first.number, *others)
        poison_bits = outcome(operation._replace(detail=0), first.poison_bits, *others)
        return POISON if number == POISON else stained(number, poison_bits)
    operands = [POISON if isinstance(operand, Stained) else operand for operand in (first, *others)]
    if operation.opcode == "select":
        result = select(operation.true, *operands)
    elif operation.opcode in DIVISIONS:
        result = divide(operation.opcode, operation.flags, operation.bits, *operands)
    elif POISON in operands:
        result = POISON
    else:
        result = on_numbers(operation, *operands)
    return result if result in (POISON, UNDEFINED) else result & ones(operation.bits)


@cache
def outcomes(operation, *operands):
    return frozenset(outcome(operation, *seen) for seen in product(*operands))


def may_be_poison(value):
    return any(not isinstance(seen, int) for seen in value)


def is_within(new, old):
    return POISON in old or new <= old


# ---- Bytes


@cache
def byte_of(value, index):
    def byte(seen):
        if seen == POISON:
            return POISON
        number, poison_bits = seen if isinstance(seen, Stained) else (seen, 0)
        return POISON if poison_bits >> 8 * index & 0xFF else number >> 8 * index & 0xFF

    return frozenset(map(byte, value))


@cache
def joined(bytes_from_lowest, is_widened):
    def number(seen):
        poison_bits = sum(0xFF << 8 * index for index, byte in enumerate(seen) if byte == POISON)
        if poison_bits and not is_widened:
            return POISON
        known = sum(byte << 8 * index for index, byte in enumerate(seen) if byte != POISON)
        return stained(known, poison_bits)

    return frozenset(map(number, product(*bytes_from_lowest)))


# ---- One run of one DAG


@cache
def input_values(name, bits, may_be_poison, may_be_undef):
    options = POINTERS.get(name) or numbers(bits)
    sizes = range(1, len(options) + 1) if may_be_undef else [1]
    values = [frozenset(subset) for size in sizes for subset in combinations(options, size)]
    return [*values, POISONED] if may_be_poison else values


def leaf_value(node):
    if node.opcode == "undef":
        return frozenset(numbers(node.types[0].bits))
    return frozenset([node.detail]) if node.opcode == "Constant" else node.detail


def method_for(node):
    return getattr(Run, node.opcode.removeprefix("TEST::"), Run.compute)


class Block:
    """What all runs of a DAG have in common."""

    def __init__(self, dag):
        self.nodes = dag.nodes
        self.predecessors = {}  # its keys are in an order in which the nodes can run
        self._visit(dag.root[0])
        self.order = [self.nodes[id] for id in self.predecessors]
        self.call = next((node for node in self.order if node.opcode.endswith("CALL")), None)
        self.before_call = self.predecessors[self.call.id] if self.call else set()
        self.accesses = [node for node in self.order if node.opcode in ("load", "store")]
        pairs = combinations(self.accesses, 2)
        self.unordered = [(a, b) for a, b in pairs if "store" in (a.opcode, b.opcode) and self.is_free(a, b)]
        self.races_call = bool(self.call) and any(self.is_free(node, self.call) for node in self.accesses)
        self.leaves = {node.id: leaf_value(node) for node in self.order if not node.operands}
        self.plan = [
            (node, method_for(node), [id for id, _ in node.operands])
            for node in self.order
            if node.operands and node.opcode not in ("TokenFactor", "br")
        ]
        self.operations = {}

    def _visit(self, id):
        if id not in self.predecessors:
            operands = {operand for operand, _ in self.nodes[id].operands}
            self.predecessors[id] = operands.union(*map(self._visit, sorted(operands)))
        return self.predecessors[id]

    def is_free(self, a, b):
        return a.id not in self.predecessors[b.id] and b.id not in self.predecessors[a.id]

    def span(self, access):
        """The pointer's name, the offset and the size."""
        address, offset = self.nodes[access.operands[-1][0]], 0
        if address.opcode == "add":
            address, constant = (self.nodes[id] for id, _ in address.operands)
            offset = constant.detail
        return self.nodes[address.operands[1][0]].detail, offset, access.detail.type.bits // 8


class Run:
    """A byte's place is its address, and whether the call has happened, as the callee may write anything."""

    def __init__(self, block, setting, inputs, choices, old_spans=None):
        self.block, self.setting, self.inputs, self.choices = block, setting, inputs, choices
        self.old_spans = old_spans  # None in a run of the old DAG
        self.values = dict(block.leaves)
        self.undefined = set()  # the nodes that have undefined behaviour
        self.observed = {}  # by the call, and by what comes after the block
        self.written = {}
        self.read = set()
        self.safe = set()
        self.places = {}
        self.is_after_call = False
        for node, method, operands in block.plan:
            self.values[node.id] = method(self, node, *map(self.values.get, operands))
        self.races = [(a.id, b.id) for a, b in block.unordered if self.places[a.id] & self.places[b.id]]

    def CopyFromReg(self, node, chain, register, *glue):
        name = self.setting.names[register]
        may_be_poison, may_be_undef = name in self.setting.may_be_poison, name in self.setting.may_be_undef
        return self.inputs.pick(name, input_values(name, node.types[0].bits, may_be_poison, may_be_undef))

    def CopyToReg(self, node, chain, register, value):
        self.observed["end", register] = value

    def CALL(self, node, chain, callee, argument):
        self.observed["call", "argument"] = argument
        self.is_after_call = True

    def brcond(self, node, chain, condition, target):
        self.observed["end", "branch"] = condition
        if not condition <= {0, self.true(self.bits(node.operands[1]))}:
            self.undefined.add(node.id)

    def freeze(self, node, value):
        options = numbers(node.types[0].bits) if may_be_poison(value) else sorted(value)
        return frozenset([self.choices.pick(node.id, options)])

    def bits(self, ref):
        return self.block.nodes[ref[0]].types[ref[1]].bits

    def true(self, bits):
        return 1 if self.setting.booleans == "zero_or_one" else ones(bits)

    def operation(self, node):
        if node.id not in self.block.operations:
            bits, operand_bits = node.types[0].bits, self.bits(node.operands[0])
            last = self.block.nodes[node.operands[-1][0]]
            self.block.operations[node.id] = Operation(
                node.opcode,
                node.flags,
                bits,
                operand_bits,
                true=self.true(operand_bits if node.opcode == "select" else bits),
                detail=last.detail if node.opcode == "setcc" else None,
                has_constant=last.opcode == "Constant",
            )
        return self.block.operations[node.id]

    def setcc(self, node, a, b, code):
        return self.compute(node, a, b)

    def any_extend(self, node, value):
        operation = self.operation(node)
        high_bits = [
            number for number in numbers(operation.bits) if not number & ones(operation.operand_bits)
        ]
        return outcomes(operation._replace(detail=self.choices.pick(node.id, high_bits)), value)

    def compute(self, node, *operands):
        value = outcomes(self.operation(node), *operands)
        if UNDEFINED in value:
            self.undefined.add(node.id)
            return POISONED
        return value

    def touch(self, node, pointer):
        """The places of an access, from its lowest byte to its highest."""
        (address,) = pointer
        align, size = node.detail.align, node.detail.type.bits // 8
        if address == POISON or address % align:
            self.undefined.add(node.id)
            self.places[node.id] = set()
            return []
        places = [(self.is_after_call, address + offset) for offset in range(size)]
        self.places[node.id] = set(places)
        self.safe.update((self.is_after_call, address + offset) for offset in range(max(size, align)))
        return places[::-1] if self.setting.is_big_endian else places

    def byte(self, place):
        if place in self.written:
            return self.written[place]
        return frozenset([self.inputs.pick(place, (*BYTES, POISON))])

    def load(self, node, chain, pointer):
        places = self.touch(node, pointer)
        if not places:
            return POISONED
        self.read.update(places)
        is_widened = self.old_spans is not None and self.block.span(node) not in self.old_spans
        return joined(tuple(map(self.byte, places)), is_widened)

    def store(self, node, chain, value, pointer):
        stores_undef = self.block.nodes[node.operands[1][0]].opcode == "undef"
        may_be_left_out = stores_undef and self.old_spans is None
        for index, place in enumerate(self.touch(node, pointer)):
            poison_stays = may_be_left_out and POISON in self.byte(place)
            self.written[place] = POISONED if poison_stays else byte_of(value, index)


# ---- The claim


class Setting(NamedTuple):
    """What is known around the block."""

    names: dict  # of the registers that are read
    may_be_poison: frozenset
    may_be_undef: frozenset  # these have two bits, and may be any set of numbers
    booleans: str
    is_big_endian: bool


def same_memory(old, new, is_after_call):
    for place in sorted(old.written.keys() | new.written.keys()):
        if place[0] == is_after_call and not is_within(new.byte(place), old.byte(place)):
            return False
    return True


def same_observations(old, new, when):
    keys = [key for key in (*old.observed, *new.observed) if key[0] == when]
    if not all(key in old.observed and key in new.observed for key in keys):
        return False
    return all(is_within(new.observed[key], old.observed[key]) for key in keys)


def keeps_to_its_bytes(old, new, is_after_call):
    strays = (new.written.keys() - old.written.keys()) | (new.read - old.safe)
    return not any(place[0] == is_after_call for place in strays)


def fails_before(run, nodes):
    return bool(run.undefined & nodes) or any(a in nodes and b in nodes for a, b in run.races)


def explains(old, new, is_lenient):
    """Whether this run of the old DAG allows this run of the new one."""
    if old.races:  # the old DAG's chains promise that these inputs never occur
        return True
    has_call = old.block.call is not None
    if has_call:
        earlier = old.block.before_call
        if is_lenient:  # the IR's order is that of the ids
            earlier = earlier | set(range(old.block.call.id))
        if fails_before(old, earlier):
            return True
        if fails_before(new, new.block.before_call) or new.block.races_call:
            return False
        if not (same_observations(old, new, "call") and keeps_to_its_bytes(old, new, False)):
            return False
        if not same_memory(old, new, False):
            return False
    if old.undefined:
        return True
    if new.undefined or new.races:
        return False
    if not (same_observations(old, new, "end") and keeps_to_its_bytes(old, new, has_call)):
        return False
    return same_memory(old, new, has_call)


def fault(old_dag, new_dag, setting, is_lenient):
    """Inputs on which the new DAG is wrong, or None.

    Undefined behaviour that a call does not depend on may come before it in the IR. A proof may not rest on
    that, and a counterexample may not ignore it. `is_lenient` is for judging counterexamples.
    """
    old_block, new_block = Block(old_dag), Block(new_dag)
    old_spans = {old_block.span(node) for node in old_block.accesses if node.opcode == "load"}
    runs = 0
    for inputs in Odometer():
        old_runs = [Run(old_block, setting, inputs, choices) for choices in Odometer()]
        runs += len(old_runs)
        for choices in Odometer():
            new = Run(new_block, setting, inputs, choices, old_spans)
            runs += 1
            if not any(explains(old, new, is_lenient) for old in old_runs):
                return {**inputs.answers, "choices": choices.answers}
        if runs > MAX_RUNS:
            raise TooLarge
    return None
