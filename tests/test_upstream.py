"""LLVM's own tests of 2016, as inputs: the real assembler accepts what each compiles to, or it is refused.

Their RUN and CHECK lines are not run. Those expect the processors and the exact code of 2016.
"""

import pytest
from judges import assemble, shared

import dagkit

TARGETS = {
    "NVPTX": ("nvptx64-nvidia-cuda", "sm_80"),
    "AMDGPU": ("amdgcn--", "gfx900"),
    "X86": ("x86_64-linux-gnu", ""),
}
REFUSED = {
    "aggregate-return.ll": "calls on nvptx",
    "arithmetic-int.ll": "the type i128",
    "endcf-loop-header.ll": "the intrinsic llvm.r600.read.tidig.x",
    "i8-param.ll": "calls on nvptx",
    "local-stack-frame.ll": "calls on nvptx",
    "rotate.ll": "the intrinsic llvm.nvvm.rotate.b32",
    "uniform-loop-inside-nonuniform.ll": "inline assembly",
}


@pytest.mark.parametrize("folder", TARGETS)
def test_each_input_assembles_or_is_refused_by_name(folder, subtests):
    (triple, cpu), files = TARGETS[folder], sorted(shared(f"upstream/{folder}").glob("*.ll"))
    assert sum(file.name not in REFUSED for file in files) > 0.7 * len(files)
    for file in files:
        with subtests.test(file.name):
            if file.name in REFUSED:
                with pytest.raises(dagkit.Unsupported, match=REFUSED[file.name]):
                    dagkit.compile(file, triple, cpu=cpu)
            else:
                assemble(dagkit.compile(file, triple, cpu=cpu))
