"""Seeded random functions of two 32-bit integers, with tangled control flow.

Each ends after a few hundred steps on any input and has no undefined behaviour. Its result is a hash
of the path taken, so a lane that goes astray shows. The function for seed 7 is named `f7`.
"""

import random

import judges


def lane_inputs(seed, count=16):
    """Pairs of arguments: mostly small, so that comparisons go both ways."""
    rng = random.Random(seed)
    return [tuple(rng.getrandbits(rng.choice([3, 4, 8, 32])) for _ in "ab") for _ in range(count)]


def c_module(seeds, level="-O1"):
    """clang's amdgcn IR for one C function for each seed."""
    source = "\n".join(map(c_function, seeds))
    flags = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-nogpulib", "-w", level]
    return judges.run(judges.judge("clang"), *flags, "-S", "-emit-llvm", "-xc", "-", "-o", "-", stdin=source)


def c_function(seed):
    """`unsigned f(unsigned a, unsigned b)` with nested loops, break, continue, early return and switch."""
    body = Statements(random.Random(seed)).block(depth=0, counters=[])
    return f"unsigned f{seed}(unsigned a, unsigned b) {{\nunsigned h = 1, k = 0;\n{body}\nreturn h + k;\n}}\n"


class Statements:
    """`a`, `b` and `h` differ between lanes. A loop's counter does not, until the loop is over."""

    def __init__(self, rng):
        self.rng = rng

    def block(self, depth, counters):
        count = self.rng.randint(2, 3) if depth < 2 else self.rng.randint(1, 2)
        return "\n".join(self.statement(depth, counters) for _ in range(count))

    def statement(self, depth, counters):
        simple = [self.assignment, self.leave]
        nested = [self.if_else, self.if_else, self.loop, self.loop, self.switch]
        kinds = nested if depth == 0 else simple + nested if depth < 3 else simple
        return self.rng.choice(kinds)(depth + 1, counters)

    def value(self, counters):
        return self.rng.choice(["a", "b", "h", "k", "(h >> 3)", "(a ^ b)", *counters, *counters])

    def condition(self, counters):
        rng = self.rng
        tests = [
            f"({self.value(counters)} & {rng.choice([1, 2, 3, 5])})",
            f"({self.value(counters)} & 7) {rng.choice(['<', '==', '>'])} ({self.value(counters)} & 7)",
            f"{rng.choice(counters or ['k'])} {rng.choice(['==', '!=', '<'])} {rng.randint(1, 3)}",
        ]
        return f" {rng.choice(['&&', '||'])} ".join(rng.sample(tests, rng.choice([1, 1, 2])))

    def assignment(self, depth, counters):
        mix = f"h = h * {self.rng.choice([3, 5, 31])} + {self.value(counters)} + {self.rng.randint(1, 99)};"
        return self.rng.choice([mix, mix, f"k = {self.value(counters)};", f"a += {self.value(counters)};"])

    def leave(self, depth, counters):
        ways = [f"return h ^ {self.value(counters)};"] + ["break;", "continue;"] * 2 * bool(counters)
        condition = self.condition(counters)
        return f"if ({condition}) {{ {self.assignment(depth, counters)} {self.rng.choice(ways)} }}"

    def if_else(self, depth, counters):
        otherwise = f" else {{\n{self.block(depth, counters)}\n}}" if self.rng.random() < 0.5 else ""
        return f"if ({self.condition(counters)}) {{\n{self.block(depth, counters)}\n}}{otherwise}"

    def loop(self, depth, counters):
        i = f"i{len(counters)}"
        bound = self.rng.choice(["3", "5", "(a & 3)", "(b & 3) + 1"])
        body = self.block(depth, [*counters, i]) + self.assignment(depth, [*counters, i])
        forms = [f"for (; {i} < n; {i}++) {{\n{body}\n}}", f"do {{\n{body}\n}} while (++{i} < n);"]
        return f"{{ unsigned {i} = 0, n = {bound};\n{self.rng.choice(forms)}\nk += {i}; }}"

    def switch(self, depth, counters):
        labels = [f"case {number}" for number in self.rng.sample(range(8), self.rng.randint(2, 4))]
        labels.insert(self.rng.randint(0, len(labels)), "default")
        ends = ["break;", "break;", ""]
        cases = [
            f"{label}: {self.statement(depth + 1, counters)} {self.rng.choice(ends)}" for label in labels
        ]
        return f"switch ({self.value(counters)} & 7) {{\n" + "\n".join(cases) + "\n}"


def ir_function(seed, size=None, inreg=False):
    """`i32 f(i32 a, i32 b)` over a random reducible graph. With `inreg`, all lanes must agree on `b`."""
    rng = random.Random(seed)
    graph = Graph(rng, size or rng.randint(3, 12))
    blocks = "".join(graph.block(number) for number in range(len(graph.forward)))
    return f"define i32 @f{seed}(i32 %a, i32 {'inreg ' * inreg}%b) {{\nentry:\n  br label %B0\n{blocks}}}\n"


class Graph:
    """Edges go forward at random, or back to a dominator while that block's counter is low.

    Block n has a hash of the path so far (%h), a counter (%i), a value (%v) and a condition (%c).
    It also reads those of its dominators, which may be in loops that it has left.
    """

    def __init__(self, rng, size):
        self.rng = rng
        self.forward = [[] for _ in range(size)]
        for block in range(1, size):
            self.forward[rng.randrange(max(0, block - 3), block)].append(block)
        for block in range(size - 1):
            if len(self.forward[block]) < 2 and rng.random() < 0.8:
                self.forward[block] += rng.choices(range(block + 1, size), k=rng.choice([1, 1, 1, 3]))
        self.dominators = [{0}]
        for block in range(1, size):
            above = [self.dominators[each] for each in range(block) if block in self.forward[each]]
            self.dominators.append(set.intersection(*above) | {block})
        self.back = {
            block: rng.choice(sorted(self.dominators[block]))
            for block in range(size)
            if len(self.forward[block]) == 1 and rng.random() < 0.8
        }
        self.detours = {block for block in self.back if rng.random() < 0.3}

    def edges_into(self, block):
        """For each edge: the block's label, its number, and the counter's next value."""
        edges = [
            (f"B{n}", n, "0") for n, targets in enumerate(self.forward) for each in targets if each == block
        ]
        latches = [n for n, header in self.back.items() if header == block]
        return edges + [(f"D{n}" if n in self.detours else f"B{n}", n, f"%next{block}") for n in latches]

    def phis(self, n):
        edges = self.edges_into(n)
        choices = {source: self.rng.choice(["true", "false", f"%c{source}"]) for _, source, _ in edges}
        hashes = [f"[ %v{source}, %{label} ]" for label, source, _ in edges] + ["[ %a, %entry ]"] * (n == 0)
        counts = [f"[ {count}, %{label} ]" for label, _, count in edges] + ["[ 0, %entry ]"] * (n == 0)
        flags = [f"[ {choices[source]}, %{label} ]" for label, source, _ in edges] + ["[ true, %entry ]"] * (
            n == 0
        )
        return [
            f"%h{n} = phi i32 {', '.join(hashes)}",
            f"%i{n} = phi i32 {', '.join(counts)}",
            f"%flag{n} = phi i1 {', '.join(flags)}",
        ]

    def block(self, n):
        rng, above = self.rng, sorted(self.dominators[n])
        values = ["%a", "%b", *(f"%{kind}{each}" for each in above for kind in ("h", "next"))]
        lines = [
            *self.phis(n),
            f"%next{n} = add i32 %i{n}, 1",
            f"%scaled{n} = mul i32 %h{n}, {2 * n + 3}",
            f"%v{n} = add i32 %scaled{n}, {rng.choice(values)}",
            f"%shifted{n} = lshr i32 {rng.choice(values)}, {rng.choice([0, 0, 1, 2])}",
            f"%bits{n} = and i32 %shifted{n}, 3",
            f"%c{n} = icmp {rng.choice(['ult', 'ne', 'uge'])} i32 %bits{n}, {rng.randint(1, 2)}",
            *self.ending(n, rng.choice([f"%c{n}", f"%c{n}", f"%flag{n}", f"%c{rng.choice(above)}"])),
        ]
        detour = f"D{n}:\n  br label %B{self.back[n]}\n" if n in self.detours else ""
        return f"B{n}:\n" + "".join(f"  {line}\n" for line in lines) + detour

    def ending(self, n, condition):
        labels = [f"label %B{target}" for target in self.forward[n]]
        if n in self.back:
            back = f"label %D{n}" if n in self.detours else f"label %B{self.back[n]}"
            return [
                f"%low{n} = icmp ult i32 %i{self.back[n]}, 2",
                f"%again{n} = and i1 %low{n}, {condition}",
                f"br i1 %again{n}, {back}, {labels[0]}",
            ]
        if len(labels) > 2:
            cases = " ".join(f"i32 {value}, {label}" for value, label in enumerate(labels[1:]))
            return [f"switch i32 %bits{n}, {labels[0]} [ {cases} ]"]
        if len(labels) == 2:
            return [f"br i1 {condition}, {labels[0]}, {labels[1]}"]
        return [f"br {labels[0]}" if labels else f"ret i32 %v{n}"]
