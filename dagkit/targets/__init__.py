"""The built-in targets, each a folder. Only the one in use is imported, but for the records of their
intrinsics: IR is read and interpreted in the same way, whatever it is compiled for."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import chain

from dagkit.errors import Error, Position, Unsupported
from dagkit.targets.amdgpu import intrinsics as amdgpu_intrinsics  # noqa: F401
from dagkit.targets.base import Target
from dagkit.targets.nvptx import intrinsics as nvptx_intrinsics  # noqa: F401

BUILT_IN = {"nvptx": "NVPTX", "amdgpu": "AMDGPU", "x86": "X86"}  # each folder, and the class in its target.py
DEFAULT = "x86"

Wanted = str | type[Target]  # a target's name, an architecture, a triple, or the target itself


def built_in(likely: str = "") -> Iterator[type[Target]]:
    """The targets, each imported when its turn comes. One whose name begins as `likely` does comes first."""
    for name in sorted(BUILT_IN, key=lambda name: name[:3] != likely[:3]):
        yield getattr(import_module(f"dagkit.targets.{name}.target"), BUILT_IN[name])


def find_target(
    wanted: Wanted, position: Position | None = None, own: Sequence[type[Target]] = ()
) -> tuple[type[Target], str]:
    """The target and its triple. The caller's `own` targets are asked before the built-in ones."""
    if isinstance(wanted, type) and issubclass(wanted, Target):
        wanted.check_complete()
        return wanted, wanted.triple
    if not isinstance(wanted, str):
        raise Error(f"a target is a name, a triple or a subclass of Target, not {wanted!r}")
    for target in chain(own, built_in(wanted)):
        if triple := target.triple_for(wanted):
            target.check_complete()
            return target, triple
    known = ", ".join(f"{target.name} ({target.triple})" for target in chain(own, built_in()))
    hint = "; name one (-mtriple) to override the file's" if position else ""
    raise Unsupported(f"the target {wanted[:60]!r}; the targets are {known}{hint}", position)
