"""A small llc on llvmlite, run as a script: IR on stdin, assembly on stdout, DAGs on stderr.

It has a process of its own because LLVM's options are process-wide, and a failed assertion aborts.
"""

import re
import sys

import llvmlite.binding as llvm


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
    machine = target.create_target_machine(cpu, features, int(opt_level), reloc="pic", codemodel="small")
    if module.triple != triple or not module.data_layout:
        module.triple, module.data_layout = triple, str(machine.target_data)
    print(machine.emit_assembly(module), end="")


if __name__ == "__main__":
    main(*sys.argv[1:])
