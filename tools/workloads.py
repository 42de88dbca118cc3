"""Inputs of any size, for the benchmark."""

import random

from dagkit.course.when_analysis_gives_up import fill


def chain(length: int) -> list[tuple[str, int, int]]:
    """Each operation takes the last value and one of the eight before it. Values 0 and 1 are arguments."""
    draw = random.Random(0)
    return [
        (draw.choice(["add", "sub", "mul", "xor"]), last, draw.randrange(max(last - 8, 0), last))
        for last in range(1, length + 1)
    ]


def chain_in_llvm(length: int) -> str:
    body = "".join(f"  %v{a + 1} = {opcode} i32 %v{a}, %v{b}\n" for opcode, a, b in chain(length))
    return f"define i32 @f(i32 %v0, i32 %v1) {{\n{body}  ret i32 %v{length + 1}\n}}\n"


def chain_in_mlir(length: int) -> str:
    body = "".join(f"  %v{a + 1} = arith.{opcode}i %v{a}, %v{b} : i32\n" for opcode, a, b in chain(length))
    return f"func.func @f(%v0: i32, %v1: i32) -> i32 {{\n{body}  func.return %v{length + 1} : i32\n}}\n"


def descending_stores(count: int) -> str:
    return fill(reversed(range(count)))


def divergent_blocks(count: int) -> str:
    """Loops in a row, each of five blocks with an if-else in it, on values that differ by lane."""
    loops = count // 5
    body = "".join(
        f"""head{i}:
  %x{i} = phi i32 [%y{i}, %after{i}], [%y{i + 1}, %latch{i}]
  %odd{i} = trunc i32 %x{i} to i1
  br i1 %odd{i}, label %then{i}, label %else{i}
then{i}:
  %a{i} = mul i32 %x{i}, 3
  br label %latch{i}
else{i}:
  %b{i} = add i32 %x{i}, 7
  br label %latch{i}
latch{i}:
  %y{i + 1} = phi i32 [%a{i}, %then{i}], [%b{i}, %else{i}]
  %more{i} = icmp ult i32 %y{i + 1}, %limit
  br i1 %more{i}, label %head{i}, label %after{i + 1}
after{i + 1}:
  {f"br label %head{i + 1}" if i + 1 < loops else f"ret i32 %y{loops}"}
"""
        for i in range(loops)
    )
    return f"define i32 @f(i32 %y0, i32 %limit) {{\nafter0:\n  br label %head0\n{body}}}\n"


def long_lived_values(count: int) -> str:
    """Values that are all made in the first block, and added up after as many blocks again."""
    made = "".join(f"  %v{i} = mul i32 %x, {2 * i + 3}\n" for i in range(count))
    blocks = "".join(
        f"b{i}:\n  %c{i} = icmp eq i32 %x, {i}\n  br i1 %c{i}, label %out, label %b{i + 1}\n"
        for i in range(count)
    )
    used = "".join(f"  %s{i + 1} = xor i32 %s{i}, %v{i}\n" for i in range(count))
    end = f"b{count}:\n{used}  ret i32 %s{count}\nout:\n  ret i32 0\n"
    return f"define i32 @f(i32 %x, i32 %s0) {{\n{made}  br label %b0\n{blocks}{end}}}\n"


def nested_loops(count: int) -> str:
    """Loops one inside another, each with a counter of its own."""
    heads = "".join(
        f"head{i + 1}:\n  %i{i + 1} = phi i32 [0, %head{i}], [%next{i + 1}, %latch{i + 1}]\n"
        f"  br label %{f'head{i + 2}' if i + 1 < count else f'latch{count}'}\n"
        for i in range(count)
    )
    latches = "".join(
        f"latch{i}:\n  %next{i} = add i32 %i{i}, 1\n  %more{i} = icmp ult i32 %next{i}, %limit\n"
        f"  br i1 %more{i}, label %head{i}, label %latch{i - 1}\n"
        for i in range(count, 0, -1)
    )
    end = "latch0:\n  ret i32 %next1\n"
    return f"define i32 @f(i32 %limit) {{\nhead0:\n  br label %head1\n{heads}{latches}{end}}}\n"
