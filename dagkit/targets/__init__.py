"""The targets, each a folder. Only the one in use is imported."""

from importlib import import_module
from typing import NamedTuple

from dagkit.dag.target import Target
from dagkit.errors import Position, Unsupported
from dagkit.switches import Options


class Entry(NamedTuple):
    class_name: str  # in the folder's target.py
    triple: str  # the one meant when only the target's name is given
    architectures: tuple[str, ...]  # how its triples begin, and what -march calls it


TARGETS = {
    "nvptx": Entry("NVPTX", "nvptx64-nvidia-cuda", ("nvptx64", "nvptx")),
    "amdgpu": Entry("AMDGPU", "amdgcn-amd-amdhsa", ("amdgcn",)),
    "x86": Entry("X86", "x86_64-unknown-linux-gnu", ("x86_64", "x86-64", "amd64")),
}
DEFAULT = "x86"


def find_target(wanted: str, position: Position | None = None) -> tuple[str, str]:
    """A target's name and triple, from its name, an architecture or a triple."""
    for name, entry in TARGETS.items():
        if wanted in (name, "x86-64" if name == DEFAULT else name):
            return name, entry.triple
        if wanted.partition("-")[0] in entry.architectures:
            return name, wanted
    known = ", ".join(f"{name} ({entry.triple})" for name, entry in TARGETS.items())
    hint = "; name one (-mtriple) to override the file's" if position else ""
    raise Unsupported(f"the target {wanted[:60]!r}; the targets are {known}{hint}", position)


def create_target(
    wanted: str, cpu: str, features: str, options: Options, position: Position | None = None
) -> Target:
    name, triple = find_target(wanted, position)
    module = import_module(f"dagkit.targets.{name}.target")
    target: Target = getattr(module, TARGETS[name].class_name)(triple, cpu, features, options)
    return target
