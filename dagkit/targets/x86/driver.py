"""The assembly that is linked around x86-64 code so that `native` can drive it.

Each function and variable keeps its body under another name. Its own name moves to the address that the model
gives it: a function's leads to a jump, and a variable's to a copy.
"""

import re
from itertools import count

from dagkit.dag.types import f64, i64
from dagkit.run.calls import LIBRARY
from dagkit.run.executor import Assembly
from dagkit.run.memory import FIRST_FUNCTION, FIRST_HIGH_OBJECT, FIRST_OBJECT, MEMORY_LIMIT, STACK_SIZE
from dagkit.targets.x86.registers import physical

REGISTERS = FIRST_OBJECT + MEMORY_LIMIT + 4096  # where the child keeps them while it waits
TIMER = REGISTERS + 16 * 32
LAST_CALL = TIMER + 64  # the number of the call instruction that ran last
CRASH = LAST_CALL + 8  # where the stack pointer was at a segmentation fault
MAPPED = range(FIRST_OBJECT - STACK_SIZE, REGISTERS + 4096)
HIGH = range(FIRST_HIGH_OBJECT & -4096, (FIRST_HIGH_OBJECT & -4096) + MEMORY_LIMIT + 8192)  # next in the file
RETURNED = FIRST_FUNCTION - 16  # where a function returns to

_NAMES = [physical(number, type).name for type in (i64, f64) for number in range(16)]

_DRIVER = f"""
        .text
        .globl  dagkit.start
dagkit.start:
        mov     $9, %eax                # mmap(start, size, read and write, shared and fixed, file, 0)
        mov     ${MAPPED.start}, %edi
        mov     ${len(MAPPED)}, %esi
        mov     $3, %edx
        mov     $0x11, %r10d
        mov     ${{file}}, %r8d
        xor     %r9d, %r9d
        syscall
        mov     $9, %eax                # the same for the addresses above 4 GiB
        mov     ${HIGH.start}, %rdi
        mov     ${len(HIGH)}, %esi
        mov     ${len(MAPPED)}, %r9d
        syscall
        mov     $131, %eax              # sigaltstack(stack, null), since the program's may be used up
        mov     $dagkit.stack, %edi
        xor     %esi, %esi
        syscall
        mov     $13, %eax               # rt_sigaction(SIGSEGV, action, null, 8)
        mov     $11, %edi
        mov     $dagkit.action, %esi
        xor     %edx, %edx
        mov     $8, %r10d
        syscall
{{copy_variables}}
dagkit.wait:                            # %r11 says why
{{save}}
        mov     $1, %eax                # write(stdout, anything, 1)
        mov     $1, %edi
        mov     ${TIMER} + 32, %esi
        mov     $1, %edx
        syscall
        xor     %eax, %eax              # read(stdin, anywhere, 1)
        xor     %edi, %edi
        syscall
        test    %rax, %rax
        jle     dagkit.exit
        mov     $38, %eax               # setitimer(processor time, timer, null)
        mov     $1, %edi
        mov     ${TIMER}, %esi
        xor     %edx, %edx
        syscall
{{load}}
        ret
dagkit.exit:
        mov     $60, %eax
        syscall
dagkit.crash:                           # it notes the stack pointer, and faults again
        mov     160(%rdx), %rax
        mov     %rax, {CRASH}
        hlt
        .lcomm  dagkit.room, 65536
dagkit.stack:  .quad dagkit.room, 0, 65536
dagkit.action: .quad dagkit.crash, 0x8c000004, 0, 0     # once, on that stack, with the registers at hand
        .section .dagkit.functions, "ax", @progbits
        mov     ${RETURNED}, %r11d
        jmp     dagkit.wait
{{functions}}
        .section .dagkit.variables, "aw", @nobits
{{variables}}
        .zero   1
        .section .note.GNU-stack, "", @progbits
"""


def slot(register: str) -> int:
    """Where a register is kept. `eax` and `al` are parts of `rax`, and `r8d` of `r8`."""
    whole = re.sub(r"^e?([abcd])[xl]$", r"r\1x", re.sub(r"^e?(si|di|bp|sp)l?$", r"r\1", register))
    return REGISTERS + 16 * _NAMES.index(re.sub(r"(?<=\d)[dwb]$", "", whole))


def with_driver(assembly: Assembly, addresses: dict[str, int], file: int) -> tuple[str, list[str]]:
    """The whole program's text, and the flags to link it with. `file` is the shared memory's descriptor."""
    module = assembly.module
    bodies = {assembly.symbol(name): f"dagkit.body.{index}" for index, name in enumerate(addresses)}
    moved: set[str] = set()

    def rename(definition: re.Match[str]) -> str:
        moved.add(definition[2])
        return definition[1] + bodies.get(definition[2], definition[2])

    text = re.sub(r"(?m)^\s*\.size\b.*", "", assembly.source.text)
    text = re.sub(r'(?m)^(\s*\.l?comm\s+|)("[^"]*"|[^\s:,]+)(?=[:,])', rename, text)
    calls = count()
    text = re.sub(r"(?m)^(?=\tcallq )", lambda _: f"movq ${next(calls)}, {LAST_CALL}; ", text)
    functions, variables, copies = [], [], []
    for name, address in addresses.items():
        symbol = assembly.symbol(name)
        if name in module.variables:
            variables += [f".org {address - FIRST_OBJECT}", f"{symbol}:"]
            size = module.layout.size(module.variables[name].value_type)
            copy = f"lea {bodies[symbol]}(%rip), %rsi; mov ${address}, %edi; mov ${size}, %ecx; rep movsb"
            copies += [copy] if symbol in moved else []
        elif symbol in moved or name not in LIBRARY:
            body = f"jmp {bodies[symbol]}" if symbol in moved else f"mov ${address}, %r11d; jmp dagkit.wait"
            functions += [f".org {address - RETURNED}", f"{symbol}: {body}"]
    moves = [("movups" if name.startswith("x") else "mov", name, slot(name)) for name in _NAMES]
    text += _DRIVER.format(
        file=file,
        copy_variables="\n".join(copies),
        save="\n".join(f"{move} %{name}, {address}" for move, name, address in moves),
        load="\n".join(f"{move} {address}, %{name}" for move, name, address in moves),
        functions="\n".join(functions),
        variables="\n".join(variables),
    )
    sections = {"functions": RETURNED, "variables": FIRST_OBJECT}
    starts = [f"-Wl,--section-start=.dagkit.{name}={start:#x}" for name, start in sections.items()]
    return text, ["-no-pie", "-nostartfiles", "-Wl,-e,dagkit.start", *starts]
