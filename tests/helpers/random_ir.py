"""Seeded random IR that is defined for every input: `i64 @f(i64 %a, i64 %b, ptr %p)`, with 64 bytes at %p."""

import random

WIDTHS = [1, 3, 8, 8, 13, 16, 16, 24, 32, 32, 32, 33, 48, 63, 64, 64]
BINARY = ["add", "sub", "mul", "and", "or", "xor"]
INTRINSICS = {
    **dict.fromkeys(["smin", "smax", "umin", "umax", "sadd.sat", "uadd.sat", "ssub.sat", "usub.sat"], 2),
    **dict.fromkeys(["ctpop", "bitreverse", "ctlz", "cttz", "abs", "bswap"], 1),
    **dict.fromkeys(["fshl", "fshr"], 3),
}
PREDICATES = ["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge"]
FLOAT_PREDICATES = [
    "ord",
    "uno",
    *(order + test for order in "ou" for test in ("eq", "ne", "lt", "le", "gt", "ge")),
]


class Generator:
    def __init__(self, seed, fdiv, stack):
        self.random, self.fdiv, self.stack = random.Random(seed), fdiv, stack
        self.globals, self.allocas = [], []
        self.lines, self.count, self.block = [], 0, "entry"
        self.values = [("%a", 64), ("%b", 64)]

    def emit(self, text):
        self.count += 1
        self.lines.append(f"  %v{self.count} = {text}")
        return f"%v{self.count}"

    def label(self, name):
        self.lines.append(f"{name}:")
        self.block = name

    def resize(self, name, have, want):
        cast = "trunc" if have > want else self.random.choice(["zext", "sext"])
        return name if have == want else self.emit(f"{cast} i{have} {name} to i{want}")

    def constant(self, bits):
        edges = [
            0,
            1,
            2,
            3,
            7,
            8,
            255,
            -1,
            -2,
            1 << bits - 1,
            (1 << bits - 1) - 1,
            self.random.getrandbits(bits),
        ]
        return str(self.random.choice(edges) % (1 << bits))

    def value(self, bits):
        if self.random.random() < 0.25:
            return self.constant(bits)
        return self.resize(*self.random.choice(self.values[-6:] + self.values[:2]), bits)

    def address(self, size):
        offset = self.random.choice([0, 0, 1, 2, 4, 8, 8, 16, self.random.randrange(64 - size)])
        align = self.random.choice([1, min(offset & -offset or 16, 16)])
        return f"ptr {self.emit(f'getelementptr i8, ptr %p, i64 {offset}')}", f"align {align}"

    def width(self):
        return self.random.choice(WIDTHS) if self.random.random() < 0.85 else self.random.randint(1, 64)

    def index(self, count):
        return self.emit(f"urem i32 {self.value(32)}, {count}")

    def binary(self, n):
        return self.emit(f"{self.random.choice(BINARY)} i{n} {self.value(n)}, {self.value(n)}")

    def shift(self, n):
        variable = self.random.random() < 0.5
        amount = self.emit(f"urem i{n} {self.value(n)}, {n}") if variable else self.random.randrange(n)
        return self.emit(f"{self.random.choice(['shl', 'lshr', 'ashr'])} i{n} {self.value(n)}, {amount}")

    def saturating_shift(self, n):
        amount = self.emit(f"urem i{n} {self.value(n)}, {n}")
        name = f"{self.random.choice('su')}shl.sat.i{n}"
        return self.emit(f"call i{n} @llvm.{name}(i{n} {self.value(n)}, i{n} {amount})")

    def three_way_compare(self, n):
        name, arguments = (
            f"{self.random.choice('su')}cmp.i8.i{n}",
            f"i{n} {self.value(n)}, i{n} {self.value(n)}",
        )
        return self.resize(self.emit(f"call i8 @llvm.{name}({arguments})"), 8, n)

    def hint(self, n):
        value = self.emit(f"freeze i{n} {self.value(n)}")
        self.lines.append(f"  call void @llvm.assume(i1 {self.emit(f'icmp uge i{n} {value}, 0')})")
        return value

    def divide(self, n):
        if n == 1:
            return self.binary(n)
        opcode, divisor = self.random.choice(["udiv", "urem", "sdiv", "srem"]), self.value(n)
        unsafe = self.emit(f"icmp ult i{n} {self.emit(f'add i{n} {divisor}, 1')}, 2")
        return self.emit(
            f"{opcode} i{n} {self.value(n)}, {self.emit(f'select i1 {unsafe}, i{n} 3, i{n} {divisor}')}"
        )

    def compare(self):
        n = self.width()
        return self.emit(f"icmp {self.random.choice(PREDICATES)} i{n} {self.value(n)}, {self.value(n)}")

    def select(self, n):
        return self.emit(f"select i1 {self.compare()}, i{n} {self.value(n)}, i{n} {self.value(n)}")

    def intrinsic(self, n):
        name = self.random.choice([each for each in INTRINSICS if each != "bswap" or n % 16 == 0])
        arguments = [f"i{n} {self.value(n)}" for _ in range(INTRINSICS[name])]
        arguments += ["i1 false"] * (name in ("ctlz", "cttz", "abs"))
        return self.emit(f"call i{n} @llvm.{name}.i{n}({', '.join(arguments)})")

    def overflow(self, n):
        name = self.random.choice("su") + self.random.choice(["add", "sub", "mul"])
        arguments = f"i{n} {self.value(n)}, i{n} {self.value(n)}"
        pair = self.emit(f"call {{i{n}, i1}} @llvm.{name}.with.overflow.i{n}({arguments})")
        self.values.append((self.emit(f"extractvalue {{i{n}, i1}} {pair}, 1"), 1))
        return self.emit(f"extractvalue {{i{n}, i1}} {pair}, 0")

    def real(self, type):
        n = self.width()
        return self.emit(f"{self.random.choice('su')}itofp i{n} {self.value(n)} to {type}")

    def floating(self, n):
        """NaNs are compared but never leave, since their bits differ from machine to machine."""
        type, other = self.random.sample(["float", "double"], 2)
        opcode = self.random.choice(["fadd", "fsub", "fmul", *["fdiv"] * self.fdiv])
        x = self.emit(f"{opcode} {type} {self.real(type)}, {self.real(type)}")
        x = self.emit(
            self.random.choice(
                [f"fneg {type} {x}", f"call {type} @llvm.fabs.f{32 if type == 'float' else 64}({type} {x})"]
            )
        )
        y = self.emit(f"{'fpext' if type == 'double' else 'fptrunc'} {other} {self.real(other)} to {type}")
        condition, otherwise = self.compare(), self.random.choice(["0x7FF8000000000000", "1.5", x])
        y = self.emit(f"select i1 {condition}, {type} {y}, {type} {otherwise}")
        self.values.append((self.emit(f"fcmp {self.random.choice(FLOAT_PREDICATES)} {type} {x}, {y}"), 1))
        sign = self.random.choice("su")
        low, high = (-(2.0 ** (n - 1)), 2.0 ** (n - 1)) if sign == "s" else (0.0, 2.0**n)
        fits = [self.emit(f"fcmp {test} {type} {x}, {to:.1f}") for test, to in (("oge", low), ("olt", high))]
        safe = self.emit(f"select i1 {self.emit(f'and i1 {fits[0]}, {fits[1]}')}, {type} {x}, {type} 0.0")
        return self.emit(f"fpto{sign}i {type} {safe} to i{n}")

    def any_float(self, n):
        """Any bit pattern goes in, and only what does not depend on a NaN's bits comes out."""
        type, bits = self.random.choice([("float", 32), ("double", 64)])
        x, y, z = (
            self.real(type)
            if self.random.random() < 0.5
            else self.emit(f"bitcast i{bits} {self.value(bits)} to {type}")
            for _ in range(3)
        )
        wanted = self.random.getrandbits(10)
        self.values.append((self.emit(f"call i1 @llvm.is.fpclass.f{bits}({type} {x}, i32 {wanted})"), 1))
        calls = {"copysign": [x, y], "fmuladd": [x, y, z], "minnum": [self.real(type), "2.5"]}
        calls["maxnum"] = ["-2.5", self.real(type)]
        name = self.random.choice(list(calls))
        x = self.emit(
            f"call {type} @llvm.{name}.f{bits}({', '.join(f'{type} {each}' for each in calls[name])})"
        )
        return self.emit(f"call i{n} @llvm.fpto{self.random.choice('su')}i.sat.i{n}.f{bits}({type} {x})")

    def table(self, n):
        """A constant table of structs, reached directly or through a global that points into it."""
        name, row = f"@table{len(self.globals)}", f"{{i8, i{n}}}"
        pointer = f"ptr addrspace({self.random.choice([1, 4])})"
        rows = ", ".join(f"{row} {{i8 {self.constant(8)}, i{n} {self.constant(n)}}}" for _ in range(4))
        start = f"getelementptr ({row}, {pointer} {name}, i32 1)"
        self.globals.append(f"{name} = {pointer[4:]} constant [4 x {row}] [{rows}]")
        if self.random.random() < 0.5:
            self.globals.append(f"{name}.start = addrspace(1) global {pointer} {start}")
            start = self.emit(f"load {pointer}, ptr addrspace(1) {name}.start")
        field = self.emit(f"getelementptr {row}, {pointer} {start}, i32 {self.index(3)}, i32 1")
        return self.emit(f"load i{n}, {pointer} {field}")

    def local(self, n):
        """A struct on the stack, filled whole, changed at a variable index, and read through a copy."""
        type, pointer = f"{{i16, [3 x i{n}]}}", f"ptr addrspace({self.stack})"
        first, second = (f"%slot{len(self.allocas) + each}" for each in range(2))
        self.allocas += [
            f"  {each} = alloca {type}, align 16, addrspace({self.stack})" for each in (first, second)
        ]
        marker = f"  call void @llvm.lifetime.{{}}.p{self.stack}({pointer} {first})"
        whole = self.emit(f"insertvalue {type} zeroinitializer, i{n} {self.value(n)}, 1, 1")
        self.lines += [marker.format("start"), f"  store {type} {whole}, {pointer} {first}"]
        element = self.emit(f"getelementptr {type}, {pointer} {first}, i32 0, i32 1, i32 {self.index(3)}")
        self.lines.append(f"  store i{n} {self.value(n)}, {pointer} {element}")
        size = self.emit(f"ptrtoint ptr getelementptr ({type}, ptr null, i32 1) to i64")
        copy = f"llvm.memcpy.p{self.stack}.p{self.stack}.i64"
        self.lines.append(f"  call void @{copy}({pointer} {second}, {pointer} {first}, i64 {size}, i1 0)")
        self.lines.append(marker.format("end"))
        return self.emit(f"extractvalue {type} {self.emit(f'load {type}, {pointer} {second}')}, 1, 1")

    def memory(self, n):
        whole, volatile = -(-n // 8) * 8, self.random.choice(["", "", "", "volatile "])
        for _ in range(self.random.randrange(3)):
            self.lines.append(f"  store {volatile}i{whole} {self.value(whole)}, {', '.join(self.address(8))}")
        return self.resize(self.emit(f"load i{whole}, {', '.join(self.address(8))}"), whole, n)

    def block_copy(self, n):
        size, name = self.random.randrange(20), self.random.choice(["memmove.p0.p0", "memset.p0"])
        source = self.address(size)[0] if "move" in name else f"i8 {self.value(8)}"
        length = size if self.random.random() < 0.7 else self.emit(f"urem i64 {self.value(64)}, {size + 1}")
        self.lines.append(
            f"  call void @llvm.{name}.i64({self.address(size)[0]}, {source}, i64 {length}, i1 0)"
        )
        return self.memory(n)

    def vector(self, n):
        lanes, bits = self.random.choice(
            [(2, 8), (4, 8), (8, 8), (2, 16), (4, 16), (2, 32), (4, 32), (2, 64)]
        )
        type = f"<{lanes} x i{bits}>"
        loaded = self.emit(f"load {type}, {', '.join(self.address(16))}")
        index = self.emit(f"urem i32 {self.value(32)}, {lanes}")
        changed = self.emit(f"insertelement {type} {loaded}, i{bits} {self.value(bits)}, i32 {index}")
        mask = ", ".join(f"i32 {self.random.randrange(2 * lanes)}" for _ in range(lanes))
        shuffled = self.emit(f"shufflevector {type} {loaded}, {type} {changed}, <{lanes} x i32> <{mask}>")
        result = self.emit(f"{self.random.choice(BINARY)} {type} {shuffled}, {changed}")
        self.lines.append(
            f"  store {type} {self.random.choice([loaded, result])}, {', '.join(self.address(16))}"
        )
        if lanes * bits <= 64:
            return self.resize(self.emit(f"bitcast {type} {result} to i{lanes * bits}"), lanes * bits, n)
        return self.resize(self.emit(f"extractelement {type} {result}, i32 {index}"), bits, n)

    def vector_of_tests(self, n):
        type, tests = f"<4 x i{n}>", "<4 x i1>"
        a = self.emit(f"insertelement {type} splat (i{n} {self.constant(n)}), i{n} {self.value(n)}, i32 1")
        b = self.emit(f"insertelement {type} {a}, i{n} {self.value(n)}, i32 {self.index(4)}")
        mask = self.emit(f"icmp {self.random.choice(PREDICATES)} {type} {a}, {b}")
        self.values.append((self.emit(f"bitcast {tests} {mask} to i4"), 4))
        chosen = self.emit(f"select {tests} {mask}, {type} {a}, {type} {b}")
        name = self.random.choice(["add", "mul", "and", "or", "xor", "smin", "smax", "umin", "umax"])
        return self.emit(f"call i{n} @llvm.vector.reduce.{name}.v4i{n}({type} {chosen})")

    def switch(self, n):
        bits, number, known = self.width(), self.count, list(self.values)
        tested, before = self.emit(f"and i{bits} {self.value(bits)}, {15 % (1 << bits)}"), self.value(n)
        arms, join = [f"case{number}.{each}" for each in range(2)], f"join{number}.cases"
        labels = self.random.sample(range(min(16, 1 << bits)), min(6, 1 << bits))
        cases = " ".join(f"i{bits} {each}, label %{self.random.choice(arms)}" for each in labels)
        self.lines.append(f"  switch i{bits} {tested}, label %{join} [{cases}]")
        incoming = [f"[{before}, %{self.block}]"]
        for arm in arms:
            self.label(arm)
            incoming.append(f"[{self.binary(n) if arm == arms[0] else self.step(n)}, %{self.block}]")
            self.lines.append(f"  br label %{join}")
            self.values = list(known)
        self.label(join)
        return self.emit(f"phi i{n} {', '.join(incoming)}")

    def loop(self, n):
        """One to four rounds. Two phis swap, a third takes the body's result, and all are used afterwards."""
        firsts, rounds = [self.value(n) for _ in range(3)], self.index(4)
        head, before = f"loop{self.count}", self.block
        x, y, z, i = (f"%{head}.{name}" for name in "xyzi")
        self.lines.append(f"  br label %{head}")
        self.label(head)
        top = len(self.lines)
        self.values += [(x, n), (y, n), (z, n)]
        inside, fewer = self.step(n), self.emit(f"sub i32 {i}, 1")
        self.lines.append(f"  br i1 {self.emit(f'icmp ne i32 {i}, 0')}, label %{head}, label %{head}.done")
        phis = zip((x, y, z, i), (n, n, n, 32), (*firsts, rounds), (y, x, inside, fewer))
        self.lines[top:top] = [
            f"  {phi} = phi i{bits} [{first}, %{before}], [{later}, %{self.block}]"
            for phi, bits, first, later in phis
        ]
        self.label(f"{head}.done")
        return inside

    def branch(self, n):
        condition, before, known = self.compare(), self.value(n), list(self.values)
        fork, arm, join = self.block, f"arm{self.count}", f"join{self.count}"
        self.lines.append(f"  br i1 {condition}, label %{arm}, label %{join}")
        self.label(arm)
        inside = self.step(n)
        self.lines.append(f"  br label %{join}")
        last, self.values = self.block, known
        self.label(join)
        return self.emit(f"phi i{n} [{before}, %{fork}], [{inside}, %{last}]")

    def step(self, n):
        kinds = [self.binary] * 4 + [self.intrinsic] * 3 + [self.shift, self.memory] * 2
        kinds += [
            self.divide,
            self.select,
            self.overflow,
            self.floating,
            self.block_copy,
            self.vector,
            self.branch,
        ]
        kinds += [self.saturating_shift, self.three_way_compare, self.hint, self.any_float, self.table]
        kinds += [self.local, self.vector_of_tests, self.switch, self.loop]
        return self.random.choice(kinds)(n)


def random_function(seed, size=8, fdiv=True, stack=0):
    """`stack` is the address space of allocas."""
    generator = Generator(seed, fdiv, stack)
    for _ in range(size):
        bits = generator.width()
        generator.values.append((generator.step(bits), bits))
    total = "0"
    for name, bits in generator.values[2:]:
        total = generator.emit(
            f"xor i64 {generator.emit(f'mul i64 {total}, 31')}, {generator.resize(name, bits, 64)}"
        )
    head = [*generator.globals, "define i64 @f(i64 %a, i64 %b, ptr align 16 %p) {", "entry:"]
    return "\n".join([*head, *generator.allocas, *generator.lines, f"  ret i64 {total}", "}\n"])


def random_inputs(seed, count=6):
    """Rows of %a, %b and the bytes at %p."""
    rng = random.Random(seed)
    edges = [0, 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
    numbers = [
        rng.choice([rng.choice(edges), rng.getrandbits(rng.choice([8, 64, 64]))]) for _ in range(2 * count)
    ]
    return [(a, b, rng.randbytes(64)) for a, b in zip(numbers[::2], numbers[1::2])]
