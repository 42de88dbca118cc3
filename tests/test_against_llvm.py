"""Random IR gives the same result and the same memory as real LLVM's JIT, on every target and at every stage.

Set DAGKIT_SEEDS to try more programs.
"""

import ctypes
import os

import llvmlite.binding as llvm
import pytest
from judges import judge, run
from random_ir import random_function, random_inputs

import dagkit

SEEDS = range(int(os.environ.get("DAGKIT_SEEDS", 20)))


def real_answers(text, rows):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_default_triple().create_target_machine(opt=0)
    with llvm.create_mcjit_compiler(llvm.parse_assembly(text), machine) as engine:
        engine.finalize_object()
        signature = ctypes.CFUNCTYPE(ctypes.c_uint64, ctypes.c_uint64, ctypes.c_uint64, ctypes.c_void_p)
        function = signature(engine.get_function_address("f"))
        buffers = [ctypes.create_string_buffer(data, len(data)) for _, _, data in rows]
        return [(function(a, b, buffer), buffer.raw) for (a, b, _), buffer in zip(rows, buffers)]


@pytest.mark.parametrize("target", ["nvptx", "amdgpu", "x86"])
@pytest.mark.parametrize("seed", SEEDS)
def test_random_function(seed, target):
    if target == "x86":
        judge("cc")
    text, rows = random_function(seed, fdiv=target != "amdgpu"), random_inputs(seed, 3)
    result = dagkit.compile(text, target, opt_level=2 * bool(seed % 4), cse=bool(seed % 7))
    for (a, b, data), expected in zip(rows, real_answers(text, rows)):
        for stage in ("ir", "dag", "asm"):
            memory = bytearray(data)
            assert (result.run("f", a, b, memory, stage=stage), bytes(memory)) == expected, (stage, a, b)
    if target == "nvptx":
        run(judge("ptxas"), "-arch=sm_80", "-c", "-O0", "-o", os.devnull, "--input-as-string", result.asm)
    if target == "amdgpu":
        run(judge("llvm-mc"), "-triple=amdgcn-amd-amdhsa", "-mcpu=gfx900", "-filetype=null", stdin=result.asm)
