"""Small seeded functions on integers, vectors and memory, for any target. They may make poison."""

import random
from typing import NamedTuple

USUAL_WIDTHS = (8, 8, 16, 32, 32, 64)
ODD_WIDTHS = (1, 2, 3, 4, 5, 7, 11, 13, 24, 33, 48)
VECTORS = (
    (2, 8),
    (4, 8),
    (2, 16),
    (4, 16),
    (2, 32),
    (4, 32),
    (2, 64),
    (3, 8),
    (3, 16),
    (4, 1),
    (2, 4),
    (8, 8),
)
FLAGS = {
    "add": ("nuw", "nsw"),
    "sub": ("nuw", "nsw"),
    "and": (),
    "or": ("disjoint",),
    "xor": (),
    "shl": ("nuw", "nsw"),
    "lshr": ("exact",),
    "ashr": ("exact",),
    "mul": ("nuw", "nsw"),
    "udiv": ("exact",),
    "sdiv": ("exact",),
    "urem": (),
    "srem": (),
    "trunc": ("nuw", "nsw"),
    "zext": ("nneg",),
    "sext": (),
    "icmp": ("samesign",),
}
CHEAP = ("add", "sub", "and", "and", "or", "xor")
SHIFTS = ("shl", "lshr", "ashr")
COSTLY = ("mul", "mul", "udiv", "sdiv", "urem", "srem")
PREDICATES = ("eq", "eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge")
# How many operands each has.
INTRINSICS = {
    **dict.fromkeys(["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"], 2),
    **dict.fromkeys(["ctpop", "bitreverse", "bswap", "ctlz", "cttz", "abs"], 1),
    **dict.fromkeys(["fshl", "fshr"], 3),
}


class Type(NamedTuple):
    bits: int
    lanes: int = 0  # 0 for a scalar

    def __str__(self) -> str:
        return f"<{self.lanes} x i{self.bits}>" if self.lanes else f"i{self.bits}"

    @property
    def element(self) -> "Type":
        return Type(self.bits)


class Value(NamedTuple):
    type: Type
    text: str

    def __str__(self) -> str:
        return f"{self.type} {self.text}"


def random_function(seed: int) -> str:
    """`@f{seed}`. LLVM declares the intrinsics that it calls by itself."""
    return Generator(seed).function(f"f{seed}")


class Generator:
    def __init__(self, seed: int) -> None:
        self.random = random.Random(seed)
        self.lines: list[str] = []
        self.has_vectors, self.has_memory = self.chance(0.35), self.chance(0.35)
        first = Type(*reversed(self.random.choice(VECTORS))) if self.has_vectors else self.scalar_type()
        self.arguments = [Value(first, "%a"), Value(first, "%b"), Value(self.scalar_type(), "%c")]
        self.values = self.arguments[::-1]

    def function(self, name: str) -> str:
        makers = [*[self.binary] * 3, *[self.shift] * 2, self.costly, self.intrinsic, self.intrinsic]
        makers += [self.cast, self.cast, self.compare, self.select, self.select, self.freeze]
        if self.has_vectors:
            makers += [self.shuffle, self.shuffle, self.insert, self.extract, self.bitcast, self.bitcast] * 2
        if self.has_memory:
            makers += [self.load, self.store, self.store_pieces] * 4
        for _ in range(self.random.randint(3, 6)):
            self.values.append(self.random.choice(makers)(self.recent()))
        result = self.values[-1]
        parameters = ", ".join([*map(str, self.arguments), *["ptr %p", "ptr %q"] * self.has_memory])
        return "\n".join(
            [f"define {result.type} @{name}({parameters}) {{", *self.lines, f"  ret {result}", "}\n"]
        )

    # Choices

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def scalar_type(self) -> Type:
        return Type(self.random.choice(ODD_WIDTHS if self.chance(0.35) else USUAL_WIDTHS))

    def recent(self) -> Value:
        return self.values[-1] if self.chance(0.8) else self.random.choice(self.values)

    def number(self, bits: int) -> int:
        power = 1 << self.random.randrange(bits)
        sign = 1 << (bits - 1)
        return self.random.choice(
            [0, 1, -1, power, power - 1, -power, sign, sign - 1, self.random.getrandbits(bits)]
        )

    def constant(self, type: Type, choices: range | None = None) -> Value:
        numbers = [
            (self.random.choice(choices) if choices else self.number(type.bits)) % 2**type.bits
            for _ in range(type.lanes or 1)
        ]
        if not type.lanes:
            return Value(type, str(numbers[0]))
        numbers = numbers[:1] * type.lanes if self.chance(0.6) else numbers
        return Value(type, f"<{', '.join(f'{type.element} {number}' for number in numbers)}>")

    def operand(self, type: Type) -> Value:
        """Often an earlier value, so that two uses of one meet again."""
        alike = [value for value in self.values if value.type.lanes == type.lanes]
        same = [value for value in alike if value.type == type]
        if not alike or self.chance(0.4):
            return self.constant(type)
        return self.resized(self.random.choice(same if same and self.chance(0.8) else alike), type.bits)

    def flagged(self, opcode: str) -> str:
        return " ".join([opcode, *(flag for flag in FLAGS[opcode] if self.chance(0.15))])

    def emit(self, type: Type, text: str) -> Value:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"  {name} = {text}")
        return Value(type, name)

    # Integers, and vectors lane by lane

    def apply(self, opcode: str, a: Value, b: Value) -> Value:
        return self.emit(a.type, f"{self.flagged(opcode)} {a}, {b.text}")

    def binary(self, value: Value) -> Value:
        operands = [value, self.operand(value.type)]
        self.random.shuffle(operands)
        return self.apply(self.random.choice(CHEAP), *operands)

    def shift(self, value: Value) -> Value:
        is_constant = self.chance(0.75)
        amount = (
            self.constant(value.type, range(value.type.bits)) if is_constant else self.operand(value.type)
        )
        return self.apply(self.random.choice(SHIFTS), value, amount)

    def costly(self, value: Value) -> Value:
        """On few bits, where the solver can follow."""
        value = self.resized(value, max(min(value.type.bits, 8), 4))
        return self.apply(self.random.choice(COSTLY), value, self.constant(value.type, range(1, 15)))

    def intrinsic(self, value: Value) -> Value:
        type = value.type
        name = self.random.choice([name for name in INTRINSICS if name != "bswap" or type.bits % 16 == 0])
        operands = [value, *(self.operand(type) for _ in range(INTRINSICS[name] - 1))]
        if name in ("ctlz", "cttz", "abs"):
            operands.append(Value(Type(1), self.random.choice(["true", "false"])))
        suffix = f"v{type.lanes}{type.element}" if type.lanes else type
        return self.emit(type, f"call {type} @llvm.{name}.{suffix}({', '.join(map(str, operands))})")

    def resized(self, value: Value, bits: int) -> Value:
        if bits == value.type.bits:
            return value
        opcode = "trunc" if bits < value.type.bits else self.random.choice(["zext", "sext"])
        type = value.type._replace(bits=bits)
        return self.emit(type, f"{self.flagged(opcode)} {value} to {type}")

    def cast(self, value: Value) -> Value:
        return self.resized(
            value, self.random.choice((8, 16, 32)) if value.type.lanes else self.scalar_type().bits
        )

    def compare(self, value: Value) -> Value:
        other, predicate = self.operand(value.type), self.random.choice(PREDICATES)
        return self.emit(
            value.type._replace(bits=1), f"{self.flagged('icmp')} {predicate} {value}, {other.text}"
        )

    def select(self, value: Value) -> Value:
        condition = self.compare(self.resized(self.operand(value.type), value.type.bits))
        arms = [value, self.operand(value.type)]
        self.random.shuffle(arms)
        return self.emit(value.type, f"select {condition}, {arms[0]}, {arms[1]}")

    def freeze(self, value: Value) -> Value:
        return self.emit(value.type, f"freeze {value}")

    # Vectors

    def vector(self, value: Value) -> Value:
        return value if value.type.lanes else self.random.choice([x for x in self.values if x.type.lanes])

    def shuffle(self, value: Value) -> Value:
        value = self.vector(value)
        other, lanes = (
            self.operand(value.type),
            self.random.choice([value.type.lanes, value.type.lanes, 2, 4]),
        )
        picks = (
            "poison" if self.chance(0.1) else self.random.randrange(2 * value.type.lanes)
            for _ in range(lanes)
        )
        mask = Value(Type(32, lanes), f"<{', '.join(f'i32 {pick}' for pick in picks)}>")
        return self.emit(value.type._replace(lanes=lanes), f"shufflevector {value}, {other}, {mask}")

    def insert(self, value: Value) -> Value:
        vector = self.vector(value)
        element = (
            self.operand(vector.type.element) if value.type.lanes else self.resized(value, vector.type.bits)
        )
        lane = self.random.randrange(vector.type.lanes)
        return self.emit(vector.type, f"insertelement {vector}, {element}, i32 {lane}")

    def extract(self, value: Value) -> Value:
        value = self.vector(value)
        return self.emit(
            value.type.element, f"extractelement {value}, i32 {self.random.randrange(value.type.lanes)}"
        )

    def bitcast(self, value: Value) -> Value:
        total = value.type.bits * (value.type.lanes or 1)
        types = [
            Type(total // lanes, lanes) for lanes in (2, 4, 8) if total % lanes == 0 and total <= 64 * lanes
        ]
        type = self.random.choice([*types, Type(total)] if total <= 64 or not types else types)
        return self.emit(type, f"bitcast {value} to {type}")

    # Memory

    def address(self, pointer: str = "", offset: int | None = None) -> str:
        pointer = pointer or self.random.choice(["%p", "%p", "%q"])
        offset = self.random.choice([0, 0, 0, 1, 2, 3, 4, 8]) if offset is None else offset
        name = (
            self.emit(Type(64), f"getelementptr i8, ptr {pointer}, i32 {offset}").text if offset else pointer
        )
        return f"ptr {name}, align {self.random.choice([1, 4]) if offset % 4 == 0 else 1}"

    def load(self, value: Value) -> Value:
        type = value.type if self.chance(0.6) else self.scalar_type()
        return self.emit(type, f"load {type}, {self.address()}")

    def store(self, value: Value) -> Value:
        address = self.address()
        self.lines.append(f"  store {value}, {address}")
        return value

    def store_pieces(self, value: Value) -> Value:
        """Neighbouring stores, which the combiner may merge."""
        value = self.extract(value) if value.type.lanes else value
        bits, pointer = self.random.choice([8, 8, 16]), self.random.choice(["%p", "%q"])
        for index in self.random.sample(range(2), 2):
            piece = value if self.chance(0.8) else self.operand(value.type)
            if index and bits < value.type.bits:
                piece = self.apply("lshr", piece, Value(value.type, str(bits)))
            piece, address = self.resized(piece, bits), self.address(pointer, index * bits // 8)
            self.lines.append(f"  store {piece}, {address}")
        return value
