"""What is known around a block of real LLVM's, beyond its DAG."""

import re
from collections.abc import Sequence
from typing import Any

from dagkit.machine.ir import FrameObject
from dagkit.prove.world import MemoryObject, World

# IR that says nothing of these tells LLVM nothing about its pointers that the DAG does not show.
_POINTER_FACTS = re.compile(
    r"\b(alloca|noalias|dereferenceable\w*|byval|sret|readonly|readnone|argmemonly|constant|alias|tbaa)\b"
    r"|memory\(|llvm\.assume|ptr[^,()=]* align \d+ %"
)
_FLOAT_OPTIONS = re.compile(r'fp-math(?!"="false)|denormal-fp|nofpclass|-prec-|-approx-|-ftz')
_SUBNORMAL_MODE = re.compile(r'denormal-fp-math[-\w"]*=[\w",]*(preserve-sign|positive-zero|dynamic)')


def llvm_world(ir: str | None, options: Sequence[str] = (), **known: Any) -> World:
    """`ir` is the text that LLVM compiled, if that is at hand, and `options` are the flags that it had.

    The keywords are other fields of `World`.
    """
    return World(
        is_llvm=True,
        describe_object=_describe,
        pointers_are_free=ir is not None and not _POINTER_FACTS.search(ir),
        floats_are_strict=ir is not None and not _FLOAT_OPTIONS.search(" ".join([ir, *options])),
        may_flush_subnormals=bool(_SUBNORMAL_MODE.search(" ".join([ir or "", *options]))),
        **known,
    )


def _describe(object: Any) -> MemoryObject:
    """No size or alignment is printed. The fixed slots, which hold arguments, may overlap one another."""
    return MemoryObject(
        is_separate=object.index >= 0 if isinstance(object, FrameObject) else object.is_global
    )
