"""Random steps on small DAGs, some right and some wrong, for the prover and its judge in brute_force.py."""

import random
from typing import NamedTuple

from brute_force import Setting

from dagkit.dag.details import BlockName, MemOperand, Symbol
from dagkit.dag.snapshot import Snapshot
from dagkit.dag.types import ch, i8, i16, integer
from dagkit.machine.ir import Register
from dagkit.steps import NodeRecord

FLAGS = {
    **dict.fromkeys(["add", "sub", "mul", "shl", "truncate"], ("nuw", "nsw")),
    **dict.fromkeys(["srl", "sra", "udiv", "sdiv"], ("exact",)),
    **dict.fromkeys(["abs", "ctlz"], ("edge_poison",)),
    "or": ("disjoint",),
    "zero_extend": ("nneg",),
}
BINARY = [
    "add",
    "sub",
    "mul",
    "and",
    "or",
    "xor",
    "shl",
    "srl",
    "sra",
    "udiv",
    "sdiv",
    "urem",
    "srem",
    "umin",
    "smax",
]
UNARY = ["freeze", "abs", "ctlz"]
EXTENSIONS = ["any_extend", "zero_extend", "sign_extend"]
CONDITIONS = ["seteq", "setne", "setlt", "setle", "setgt", "setult", "setule", "setugt"]
ENTRY = (0, 0)
POINTER = integer(7)

# Rewrites that are right, or that look right, in prefix notation. a, b and c are values, and k is one bit.
# `narrow` drops the highest bit, and an extension puts it back. A `wide` comparison gives a wide boolean.
REWRITES = """
    add a a -> shl a 1 | shl a 1 -> add a a | mul a 2 -> add a a | sub a a -> 0 | 0 -> sub a a
    xor a a -> 0 | and a a -> a | a -> and a a | a -> or a a | add.nsw a b -> add b a | add a b -> add.nuw b a
    sub add a b b -> a | a -> sub add a b b | sub or a b and a b -> xor a b | xor a b -> sub or a b and a b
    or.disjoint a b -> add.nuw a b | add a b -> or a b | mul a 0 -> 0 | 0 -> and a 0 | a -> freeze a
    freeze a -> a | freeze freeze a -> freeze a | freeze a -> freeze a | freeze undef -> 0 | freeze undef -> a
    freeze undef -> undef | undef -> freeze a | undef -> a | freeze add a 1 -> add freeze a 1
    freeze add.nsw a 1 -> add.nsw freeze a 1 | freeze add.nuw a b -> add freeze a freeze b
    add freeze a 1 -> freeze add a 1 | freeze and a 1 -> and freeze a 1 | and freeze a 1 -> freeze and a 1
    add a undef -> undef | and a undef -> 0 | and a undef -> undef | or a undef -> -1 | mul a undef -> undef
    xor undef undef -> 0 | shl a undef -> undef | shl undef a -> 0 | udiv a undef -> undef | udiv undef a -> 0
    select k a undef -> a | select k a undef -> freeze a | select k a a -> a | a -> select k a a
    select k a b -> select freeze k a b | select k a 0 -> and sign_extend k a
    select k a 0 -> and sign_extend k freeze a | select k 1 0 -> zero_extend k | select k 1 0 -> any_extend k
    select k a b -> xor b and sign_extend k xor a b | select setult a b a b -> umin a b
    umin a b -> select setult a b a b | smax a b -> select wide.setgt a b a b | abs a -> smax a sub 0 a
    select setne a 0 b c -> select a b c | select a b c -> select setne a 0 b c
    select wide.seteq a b a c -> select seteq a b b c | wide.setlt a b -> zero_extend setlt a b
    wide.setlt a b -> sign_extend setlt a b | select k a b -> select any_extend k a b
    select k a b -> select zero_extend k a b | select k a b -> select sign_extend k a b
    any_extend narrow a -> a | a -> any_extend narrow a | any_extend narrow a -> zero_extend narrow a
    zero_extend narrow a -> any_extend narrow a | any_extend k -> any_extend k | any_extend k -> sign_extend k
    zero_extend.nneg narrow a -> sign_extend narrow a | and any_extend k 1 -> zero_extend k
    any_extend narrow undef -> undef | zero_extend narrow undef -> undef | zero_extend narrow undef -> 0
    freeze any_extend k -> any_extend freeze k | any_extend freeze k -> freeze any_extend k
    udiv a a -> 1 | 1 -> udiv a a | udiv a 2 -> srl a 1 | sdiv a -1 -> sub.nsw 0 a | sub 0 a -> sdiv a -1
    urem a b -> sub a mul udiv a b b | srem a b -> sub a mul sdiv a b b | udiv a b -> udiv a umin b -1
    udiv a select k b 0 -> udiv a b | select k udiv a b 0 -> udiv and a sign_extend k b | a -> smax a a
    mul udiv.exact a b b -> a | srl shl.nuw a b b -> a | srl shl a b b -> a
    udiv a or b 1 -> udiv a or freeze b 1
    select seteq a 0 0 a -> a | select seteq b 0 c a -> a | ctlz a -> ctlz.edge_poison a
"""
REWRITES = [rewrite.split("->") for line in REWRITES.strip().splitlines() for rewrite in line.split("|")]


class Step(NamedTuple):
    before: Snapshot
    after: Snapshot
    replaced: dict
    edited: list
    setting: Setting


class Builder:
    def __init__(self, rng):
        self.rng = rng
        self.has_memory = rng.random() < 0.3
        self.type = integer(2 if self.has_memory else rng.choice([2, 2, 2, 3, 3, 4]))
        self.nodes = {}
        self.names = {}
        self.inputs = {}
        self.node("EntryToken", [ch])
        self.chain = ENTRY
        self.pending = []  # chains that the next TokenFactor joins
        self.values = []
        self.call = None

    # ---- Nodes

    def node(self, opcode, types, *operands, detail=None, flags=()):
        id = len(self.nodes)
        self.nodes[id] = NodeRecord(id, opcode, tuple(types), operands, detail, flags=frozenset(flags))
        return id, 0

    def type_of(self, value):
        return self.nodes[value[0]].types[value[1]]

    def apply(self, opcode, type, *operands, flags=()):
        return self.node(opcode, [type], *operands, flags=flags)

    def constant(self, number, type):
        return self.node("Constant", [type], detail=number & type.ones)

    def register(self, type):
        return self.node("Register", [type], detail=Register(len(self.nodes), None))

    def read(self, name, type, chain=ENTRY):
        if name not in self.inputs:
            register = self.register(type)
            self.names[self.nodes[register[0]].detail] = name
            self.inputs[name] = self.node("CopyFromReg", [type, ch], chain, register)
        return self.inputs[name]

    def arguments(self):
        return [self.inputs.get(name) for name in "xy"]

    def compare(self, code, type, a, b):
        return self.apply("setcc", type, a, b, self.node("CondCode", [ch], detail=code))

    def flags(self, opcode):
        return [flag for flag in FLAGS.get(opcode, ()) if self.rng.random() < 0.25]

    def expression(self, words, variables):
        """Builds what a side of one of the REWRITES says."""
        word, type = next(words), self.type
        opcode, *flags = word.split(".")

        def operands(count):
            return [self.expression(words, variables) for _ in range(count)]

        if word in "abck":
            if word not in variables:
                variables[word] = self.bit() if word == "k" else self.value()
            return variables[word]
        if word.lstrip("-").isdigit():
            return self.constant(int(word), type)
        if opcode == "wide":
            return self.compare(flags[0], type, *operands(2))
        if opcode in CONDITIONS:
            return self.compare(opcode, integer(1), *operands(2))
        if opcode == "narrow":
            return self.apply("truncate", integer(type.bits - 1), *operands(1))
        if opcode == "freeze":
            (operand,) = operands(1)
            return self.apply(opcode, self.type_of(operand), operand)
        count = {"undef": 0, "select": 3}.get(opcode, 2 if opcode in BINARY else 1)
        return self.apply(opcode, type, *operands(count), flags=flags)

    # ---- The old DAG

    def value(self):
        roll = self.rng.random()
        if self.values and roll < 0.6:
            return self.rng.choice(self.values[-4:])
        if roll < 0.82:
            return self.read("x" if self.has_memory else self.rng.choice("xy"), self.type)
        if roll < 0.95:
            return self.constant(self.rng.getrandbits(4), self.type)
        return self.apply("undef", self.type)

    def bit(self):
        if self.rng.random() < 0.4:
            return self.apply("truncate", integer(1), self.value(), flags=self.flags("truncate"))
        return self.compare(self.rng.choice(CONDITIONS), integer(1), self.value(), self.value())

    def condition(self):
        roll = self.rng.random()
        if roll < 0.3:
            return self.compare(self.rng.choice(CONDITIONS), self.type, self.value(), self.value())
        return self.value() if roll < 0.4 else self.bit()

    def add_arithmetic(self):
        opcode = self.rng.choice([*BINARY, *UNARY, *EXTENSIONS, *["freeze"] * 4, *["select"] * 3])
        if opcode == "select":
            operands = [self.condition(), self.value(), self.value()]
        elif opcode in EXTENSIONS:
            operands = [self.bit()]
        else:
            operands = [self.value() for _ in range(2 if opcode in BINARY else 1)]
        self.values.append(self.apply(opcode, self.type, *operands, flags=self.flags(opcode)))

    def joined_chain(self):
        if self.pending:
            self.chain = self.node("TokenFactor", [ch], self.chain, *self.pending)
            self.pending = []
        return self.chain

    def address(self, name, offset):
        pointer = self.read(name, POINTER)
        return self.apply("add", POINTER, pointer, self.constant(offset, POINTER)) if offset else pointer

    def load(self, chain, address, type, align=1):
        return self.node("load", [type, ch], chain, address, detail=MemOperand("load", type, align=align))

    def store(self, chain, value, address, type, align=1):
        return self.node("store", [ch], chain, value, address, detail=MemOperand("store", type, align=align))

    def stored_value(self, type):
        loads = [
            (node.id, 0) for node in self.nodes.values() if node.opcode == "load" and node.types[0] == type
        ]
        roll = self.rng.random()
        if loads and roll < 0.4:
            return self.rng.choice(loads)
        if roll > 0.9:
            return self.apply("undef", type)
        return self.apply(self.rng.choice(["zero_extend", "zero_extend", "any_extend"]), type, self.value())

    def add_access(self):
        rng = self.rng
        type = rng.choice([i8, i8, i8, i16])
        offset = rng.choice([0, 0, 1])
        address = self.address(rng.choice("pppq"), offset)
        align = 2 if not offset and rng.random() < 0.3 else 1
        is_unordered = rng.random() < 0.25
        chain = self.chain if is_unordered else self.joined_chain()
        if rng.random() < 0.45:
            loaded = self.load(chain, address, type, align)
            self.pending.append((loaded[0], 1))
            if type == i16 and rng.random() < 0.5:
                loaded = self.apply("srl", type, loaded, self.constant(8, type))
            self.values.append(self.apply("truncate", self.type, loaded))
        else:
            self.pending.append(self.store(chain, self.stored_value(type), address, type, align))

    def add_call(self):
        argument = self.value()
        callee = self.node("TargetGlobalAddress", [POINTER], detail=Symbol("g"))
        self.call = self.chain = self.node("TEST::CALL", [ch], self.joined_chain(), callee, argument)
        if self.rng.random() < 0.4:
            result = self.read("result", self.type, self.call)
            self.values.append(result)
            self.chain = (result[0], 1)

    def grow(self, count):
        for _ in range(count):
            roll = self.rng.random()
            if roll < 0.12 and not self.call:
                self.add_call()
            elif self.has_memory and roll < 0.85:
                self.add_access()
            else:
                self.add_arithmetic()

    def finish(self, outputs):
        for value in outputs:
            self.pending.append(self.node("CopyToReg", [ch], ENTRY, self.register(self.type), value))
        if self.rng.random() < 0.15:
            condition = self.condition()
            taken, other = (
                self.node("BasicBlock", [ch], detail=BlockName(name, 0)) for name in ("then", "else")
            )
            branch = self.node("brcond", [ch], self.joined_chain(), condition, taken)
            return self.node("br", [ch], branch, other)
        return self.joined_chain()

    def snapshot(self, nodes, root):
        dag = Snapshot("f", "entry", "combine", nodes, root)
        dag.nodes = {0: nodes[0]} | {node.id: node for node in dag.in_order([root[0]])}
        return dag

    def step(self, before, replaced, setting):
        """Every user of a replaced value is edited, and keeps its id."""

        def now(value):
            return now(replaced[value]) if value in replaced else value

        nodes = {
            id: node._replace(operands=tuple(map(now, node.operands))) for id, node in self.nodes.items()
        }
        after = self.snapshot(nodes, now(before.root))
        edited = [id for id, node in after.nodes.items() if before.nodes.get(id, node) != node]
        return Step(before, after, {old: now(old) for old in replaced}, edited, setting)

    # ---- Changes. Each gives what it replaces, or nothing if it does not apply.

    def earlier(self, dag, node, type):
        """A value of this type that cannot depend on the node."""
        nodes = [other for other in dag.nodes.values() if other.id < node.id]
        values = [
            (other.id, index) for other in nodes for index, its in enumerate(other.types) if its == type
        ]
        leaves = ("Register", "CondCode", "BasicBlock")
        values = [value for value in values if self.nodes[value[0]].opcode not in leaves]
        return self.rng.choice(values) if values else None

    def variant(self, node, **changes):
        id = len(self.nodes)
        self.nodes[id] = node._replace(id=id, **changes)
        return {(node.id, index): (id, index) for index in range(len(node.types))}

    def mutate(self, dag, node):
        operands = list(node.operands)
        position = self.rng.randrange(len(operands) - (node.opcode == "setcc"))
        operand = self.nodes[operands[position][0]]
        type = self.type_of(operands[position])
        match self.rng.choice(["flags", "opcode", "swap", "operand", "copy", "freeze", "bypass"]):
            case "flags":
                return self.variant(node, flags=frozenset(self.flags(node.opcode)))
            case "opcode":
                family = next((kind for kind in (BINARY, UNARY, EXTENSIONS) if node.opcode in kind), None)
                return family and self.variant(node, opcode=self.rng.choice(family), flags=frozenset())
            case "swap" if node.opcode in BINARY:
                operands.reverse()
            case "operand":
                operands[position] = self.earlier(dag, node, type)
            case "copy" if (
                operand.opcode in ("freeze", "any_extend") or operands[position] in self.arguments()
            ):
                operands[position] = self.variant(operand)[operands[position]]
            case "freeze" if type.bits <= 4:
                operands[position] = self.apply("freeze", type, operands[position])
            case "bypass" if type == node.types[0]:
                return {(node.id, 0): operands[position]}
            case _:
                return None
        return self.variant(node, operands=tuple(operands))

    def change_load(self, dag, load):
        chain, address = load.operands
        type, align = load.types[0], load.detail.align
        value, its_chain = (load.id, 0), (load.id, 1)
        kind = self.rng.choice(["forward", "forward", "resize", "resize", "beside"])
        if kind == "forward":
            earlier = self.earlier(dag, load, type)
            return earlier and {value: earlier, its_chain: chain}
        if kind == "beside":
            address = self.apply(
                "add", POINTER, self.read("p", POINTER), self.constant(self.rng.choice([0, 1]), POINTER)
            )
            align = 1
        other = self.load(chain, address, i16 if type == i8 else i8, align)
        if type == i16:
            return {value: self.apply("zero_extend", i16, other), its_chain: (other[0], 1)}
        wide = self.apply("srl", i16, other, self.constant(8, i16)) if self.rng.random() < 0.4 else other
        return {value: self.apply("truncate", i8, wide), its_chain: (other[0], 1)}

    def change_store(self, dag, store):
        chain, value, address = store.operands
        type, stored = store.detail.type, (store.id, 0)
        kind = self.rng.choice(["drop", "resize", "resize", "value"])
        if kind == "drop":
            return {stored: chain}
        if kind == "value":
            other = self.earlier(dag, store, self.type_of(value))
            return self.variant(store, operands=(chain, other, address))
        if type == i16:
            return {stored: self.split(store)}
        return self.merged(dag, store)

    def split(self, store):
        chain, value, address = store.operands
        halves = [value, self.apply("srl", i16, value, self.constant(8, i16))]
        self.rng.shuffle(halves)
        addresses = [address, self.apply("add", POINTER, address, self.constant(1, POINTER))]
        stores = [self.store(chain, half, place, i8) for half, place in zip(halves, addresses)]
        return self.node("TokenFactor", [ch], *stores)

    def merged(self, dag, store):
        """One wide store for this one and an earlier one, wherever the two were."""
        stores = [node for node in dag.nodes.values() if node.opcode == "store" and node.id < store.id]
        stores = [node for node in stores if node.detail.type == i8]
        if not stores:
            return None
        first = self.rng.choice(stores)
        low, high = (self.apply("zero_extend", i16, node.operands[1]) for node in (first, store))
        whole = self.apply("or", i16, low, self.apply("shl", i16, high, self.constant(8, i16)))
        wide = self.store(store.operands[0], whole, first.operands[2], i16)
        return {(store.id, 0): wide, (first.id, 0): first.operands[0]}

    def change_access(self, dag, node):
        roll = self.rng.random()
        if roll < 0.25:  # as LLVM's FindBetterChain does
            replaced = self.variant(node, operands=(self.earlier(dag, node, ch), *node.operands[1:]))
            its_chain = (node.id, len(node.types) - 1)
            replaced[its_chain] = self.node("TokenFactor", [ch], node.operands[0], replaced[its_chain])
            return replaced
        if roll < 0.3:
            return self.variant(node, detail=MemOperand(node.opcode, node.detail.type, align=2))
        return self.change_load(dag, node) if node.opcode == "load" else self.change_store(dag, node)

    def change(self, dag):
        nodes = list(dag.nodes.values())
        accesses = [node for node in nodes if node.opcode in ("load", "store")]
        if accesses and self.rng.random() < 0.85:
            return self.change_access(dag, self.rng.choice(accesses))
        arithmetic = (*BINARY, *UNARY, *EXTENSIONS, "select", "setcc", "truncate")
        nodes = [node for node in nodes if node.opcode in arithmetic and node.types[0].bits <= 4]
        nodes = [node for node in nodes if self.type_of(node.operands[0]).bits <= 4]
        return self.mutate(dag, self.rng.choice(nodes)) if nodes else None


def attempt(rng):
    builder = Builder(rng)
    builder.grow(rng.randint(2, 4) if builder.has_memory else rng.randint(0, 3))
    replaced, outputs = None, []
    if rng.random() < (0.1 if builder.has_memory else 0.65):
        variables = {}
        old, new = (builder.expression(iter(side.split()), variables) for side in rng.choice(REWRITES))
        if old in variables.values():  # a node of its own, so that the replacement does not use itself
            old = builder.apply("or", builder.type, old, builder.constant(0, builder.type))
        replaced = {old: new}
        builder.values.append(old)
    builder.grow(rng.randint(0, 1 if builder.has_memory else 3))
    if builder.values:
        outputs = {builder.values[-1], *rng.choices(builder.values, k=rng.randint(0, 2))}
    before = builder.snapshot(builder.nodes, builder.finish(sorted(outputs)))
    replaced = replaced or builder.change(before)
    if not replaced or any(id not in before.nodes for id, _ in replaced):
        return None
    may_be_poison = frozenset(name for name in ("x", "y", "result") if rng.random() < 0.7)
    may_be_undef = frozenset(name for name in "xy" if builder.type.bits == 2 and rng.random() < 0.12)
    booleans = rng.choice(["zero_or_one", "zero_or_negative_one"])
    setting = Setting(builder.names, may_be_poison, may_be_undef, booleans, rng.random() < 0.3)
    return builder.step(before, replaced, setting)


def random_steps(seed):
    rng = random.Random(seed)
    while True:
        if step := attempt(rng):
            yield step
