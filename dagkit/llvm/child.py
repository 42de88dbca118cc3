"""A small llc on llvmlite, run as a script: IR on stdin, assembly on stdout, DAGs on stderr.

It has a process of its own because LLVM's options are process-wide, and a failed assertion aborts.
"""

import re
import sys

import llvmlite.binding as llvm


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


def main(triple: str, cpu: str, features: str, opt_level: str) -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    llvm.initialize_native_asmparser()
    llvm.set_option("", "--debug-only=isel,isel-dump,dagcombine")
    llvm.set_option("", "--fast-isel=false")  # or -O0 would bypass the DAG
    ir = sys.stdin.buffer.read().decode()
    if features:  # a function's own list would hide them, so they join it, as in llc
        ir = re.sub(r'("target-features"\s*=\s*"[^"]*)', lambda own: f"{own[1]},{features}", ir)
    try:
        module = llvm.parse_assembly(ir)
        module.verify()
        target = llvm.Target.from_triple(triple)
    except RuntimeError as error:
        print(error)
        sys.exit(1)
    name_blocks(module, ir)
    machine = target.create_target_machine(cpu, features, int(opt_level), reloc="pic", codemodel="small")
    if module.triple != triple or not module.data_layout:
        module.triple, module.data_layout = triple, str(machine.target_data)
    print(machine.emit_assembly(module), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
