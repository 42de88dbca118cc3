"""A small llc on llvmlite, run as a script: IR on stdin, assembly on stdout, DAGs on stderr.

It has a process of its own because LLVM's options are process-wide, and a failed assertion aborts.
"""

import re
import sys

import llvmlite.binding as llvm

REFUSED = 10  # the exit status for a bad input, whose message is on stdout
# It also matches each comment and string, so that nothing inside one is taken for a definition.
TARGET_DEFINITION = re.compile(r'(;.*|"[^"]*")|\btarget\s+(?:datalayout|triple)\s*=\s*"[^"]*"')


def name_blocks(module: llvm.ModuleRef, ir: str) -> None:
    """A dump leaves out a block's number, but prints its name. So make the number the name."""
    definitions = (function for function in module.functions if not function.is_declaration)
    for function, text in zip(definitions, re.split(r"(?m)^\s*define\b", ir)[1:]):
        blocks = list(function.blocks)
        unnamed = [block for block in blocks if not block.name]
        numbers = re.findall(r"(?m)^\s*(?:; <label>:(?=\d)|(?=\d+:))(\d+)", text)
        if len(numbers) < len(unnamed) and not blocks[0].name:  # the entry needs no label
            numbers.insert(0, str(sum(not argument.name for argument in function.arguments)))
        if len(numbers) == len(unnamed):
            for block, number in zip(unnamed, numbers):
                block.name = number


def normalized(triple: str) -> str:
    """LLVM reads a triple's parts by position, so llc makes `x86_64-linux-gnu` `x86_64-unknown-linux-gnu`."""
    architecture, *rest = triple.split("-")
    parts = llvm.get_triple_parts(triple)
    lacks_vendor = len(rest) in (1, 2) and parts.Vendor == "unknown"
    if not lacks_vendor or parts.OS == parts.Env == "unknown":
        return triple
    system, environment = (
        next((word for word in rest if word.startswith(name)), name) for name in (parts.OS, parts.Env)
    )
    return f"{architecture}-unknown-{system}-{environment}".removesuffix("-unknown")


def parse(ir: str, triple: str, layout: str) -> llvm.ModuleRef:
    """As in llc, the layout is the target's from the start: it gives a load without `align` its alignment."""
    header = f'target datalayout = "{layout}" target triple = "{triple}" '
    try:
        module = llvm.parse_assembly(header + TARGET_DEFINITION.sub(r"\1", ir))
    except RuntimeError:
        llvm.parse_assembly(ir)  # for a message about the text as the user wrote it
        raise
    module.verify()
    return module


def main(triple: str, cpu: str, features: str, opt_level: str, *options: str) -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    llvm.set_option("llc", "--fast-isel=false")  # or -O0 would bypass the DAG
    for option in options:
        llvm.set_option("llc", option)
    ir = sys.stdin.buffer.read().decode()
    if features:  # a function's own list would hide them, so they join it, as in llc
        ir = re.sub(r'("target-features"\s*=\s*"[^"]*)', lambda own: f"{own[1]},{features}", ir)
    triple = normalized(triple)
    try:
        target = llvm.Target.from_triple(triple)
        machine = target.create_target_machine(
            cpu, features, int(opt_level), reloc="pic", codemodel="default"
        )
        module = parse(ir, triple, str(machine.target_data))
    except RuntimeError as error:
        print(error)
        sys.exit(REFUSED)
    name_blocks(module, ir)
    print(machine.emit_assembly(module), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
