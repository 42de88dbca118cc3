"""Functions that fill and copy memory, for the tests and measurements of store merging."""

import random

STRATEGIES = ("any_order", "r346432", "d31068", "none")
SIZES = {"i8": 1, "i16": 2, "i32": 4, "i64": 8, "float": 4, "double": 8}


class Program:
    """The body of `void f(ptr p, ptr q)`. @a and @b are globals, and %s is on the stack."""

    def __init__(self, room=64):
        self.lines, self.room = [], room

    def define(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def address(self, base, offset):
        return self.define(f"getelementptr i8, ptr {base}, i64 {offset}")

    def load(self, type, base, offset, volatile=False):
        return self.define(f"load {'volatile ' * volatile}{type}, ptr {self.address(base, offset)}, align 1")

    def store(self, type, value, base, offset, volatile=False):
        address = self.address(base, offset)
        self.lines.append(f"store {'volatile ' * volatile}{type} {value}, ptr {address}, align 1")

    def function(self, name="f"):
        body = "\n  ".join([f"%s = alloca [{self.room} x i8]", *self.lines, "ret void"])
        return f"define void @{name}(ptr %p, ptr %q) {{\n  {body}\n}}\n"

    def globals(self):
        return "".join(f"@{name} = global [{self.room} x i8] zeroinitializer\n" for name in "ab")

    def __str__(self):
        return self.globals() + self.function()


def in_order(order, count, seed=0):
    offsets = list(range(count))
    if order == "shuffled":
        random.Random(seed).shuffle(offsets)
    return offsets[::-1] if order == "descending" else offsets


def byte_stores(order, count):
    program = Program()
    for offset in in_order(order, count):
        program.store("i8", (offset * 7 + 1) % 100, "%p", offset)
    return str(program)


def random_mix(seed, bases=("%p", "%q")):
    """Fills, copies and volatile accesses of every width, within 64 bytes of each base."""
    rng, program = random.Random(seed), Program()
    for _ in range(rng.randint(2, 7)):
        type = rng.choice([*SIZES, "i8", "i8", "i16"])
        count = rng.randint(1, min(24, 48 // SIZES[type]))
        order = in_order(rng.choice(["ascending", "descending", "shuffled"]), count, rng.random())
        offsets = [index * SIZES[type] for index in order]
        rng.choice([_fill, _fill, _copy, _copy, _copy_lanes, _touch])(rng, program, type, offsets, bases)
    return program


def _place(rng, bases):
    return rng.choice(bases), rng.randrange(16)


def _fill(rng, program, type, offsets, bases):
    base, start = _place(rng, bases)
    for offset in offsets:
        value = (
            rng.randrange(-800, 800) / 8 if type in ("float", "double") else rng.getrandbits(8 * SIZES[type])
        )
        program.store(type, value, base, start + offset, rng.random() < 0.04)
        if rng.random() < 0.05:
            _touch(rng, program, rng.choice(list(SIZES)), offsets, bases)


def _copy(rng, program, type, offsets, bases):
    (source, first), (base, start), batch = (
        _place(rng, bases),
        _place(rng, bases),
        rng.choice([1, 1, 2, 4, 24]),
    )
    for done in range(0, len(offsets), batch):
        some = offsets[done : done + batch]
        values = [program.load(type, source, first + offset, rng.random() < 0.04) for offset in some]
        for value, offset in zip(values, some):
            program.store(type, value, base, start + offset, rng.random() < 0.04)


def _copy_lanes(rng, program, type, offsets, bases):
    lanes, (base, start) = 16 // SIZES[type], _place(rng, bases)
    vector = program.load(f"<{lanes} x {type}>", *_place(rng, bases))
    for lane in in_order(rng.choice(["ascending", "shuffled"]), lanes, rng.random()):
        value = program.define(f"extractelement <{lanes} x {type}> {vector}, i32 {lane}")
        program.store(type, value, base, start + lane * SIZES[type])


def _touch(rng, program, type, offsets, bases):
    value = program.load(type, *_place(rng, bases), rng.random() < 0.7)
    program.store(type, value, *_place(rng, bases), rng.random() < 0.7)
