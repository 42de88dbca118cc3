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
