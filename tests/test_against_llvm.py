"""Random IR gives the same result and the same memory as real LLVM's JIT, on every target and at every stage.

Set DAGKIT_SEEDS to a count, or to a range such as 500-900, to try more programs.
"""

import ctypes

import llvmlite.binding as llvm
import pytest
from judges import assemble, judge, seeds
from random_ir import random_function, random_inputs

import dagkit

SEEDS = seeds(20)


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
    is_amdgpu, rows = target == "amdgpu", random_inputs(seed, 4)
    text = random_function(seed, fdiv=not is_amdgpu, stack=5 * is_amdgpu)
    expected = real_answers(random_function(seed, fdiv=not is_amdgpu), rows)
    result = dagkit.compile(text, target, opt_level=2 * bool(seed % 4), cse=bool(seed % 7))
    a, b, data = map(list, zip(*rows))
    for stage in ("ir", "dag", "asm"):  # on AMDGPU the rows are the lanes of one wave
        memories = list(map(bytearray, data))
        assert list(zip(result.run("f", a, b, memories, stage=stage), memories)) == expected, stage
    assemble(result)
