"""What a proof must know of a target and no DAG shows: its byte order and its boolean contents."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from dagkit.steps import NodeRecord

ONE, MINUS_ONE, NOT_KNOWN = "zero_or_one", "zero_or_negative_one", ""


class Architecture(NamedTuple):
    name: str = ""
    scalar_booleans: str = NOT_KNOWN
    vector_booleans: str = NOT_KNOWN
    is_big_endian: bool | None = None  # None if it may be either


# By the first part of a triple, and by a node or a register that no other target has.
# The booleans of vectors are not known where they depend on the features.
_ARCHITECTURES = (
    (r"x86.*|i[3-9]86|amd64", r"X86ISD::", Architecture("x86", ONE, MINUS_ONE, False)),
    (r"aarch64.*|arm64.*", r"AArch64ISD::", Architecture("AArch64", ONE, MINUS_ONE)),
    (r"arm.*|thumb.*", r"ARMISD::", Architecture("ARM", ONE, MINUS_ONE)),
    (r"riscv.*", r"RISCVISD::", Architecture("RISC-V", ONE, NOT_KNOWN)),
    (r"nvptx.*", r"NVPTXISD::", Architecture("NVPTX", MINUS_ONE, MINUS_ONE, False)),
    # R600 has other booleans and the same nodes, but not these.
    (r"amdgcn", r"AMDGPUISD::(RET_|ENDPGM)|\$[sv]gpr\d", Architecture("AMDGPU", ONE, ONE, False)),
    (r"p(ower)?pc.*", r"PPCISD::", Architecture("PowerPC", ONE, NOT_KNOWN)),
    (r"s390x|systemz", r"SystemZISD::", Architecture("SystemZ", ONE, MINUS_ONE, True)),
    (r"loongarch.*", r"LoongArchISD::", Architecture("LoongArch", ONE, MINUS_ONE, False)),
)
_BIG_ENDIAN = re.compile(
    r".*(_be|\dbe|eb)|(arm|thumb)eb.*|(mips|p(ower)?pc)(?!.*(el|le)$).*|s390x|systemz|sparc(?!el).*|m68k|lanai"
)


def architecture_of_triple(triple: str) -> Architecture:
    name = triple.partition("-")[0]
    rows = (architecture for names, _, architecture in _ARCHITECTURES if re.fullmatch(names, name))
    return next(rows, Architecture(name))._replace(is_big_endian=bool(_BIG_ENDIAN.fullmatch(name)))


def architecture_of_nodes(nodes: Iterable[NodeRecord]) -> Architecture:
    """Nothing is known if they are no target's own, or more than one target's."""
    marks = {
        node.printed.detail.strip() if _is_a_register(node) else node.opcode for node in nodes if node.printed
    }
    found = [
        architecture for _, own, architecture in _ARCHITECTURES if any(re.match(own, mark) for mark in marks)
    ]
    return found[0] if len(found) == 1 else Architecture()


def _is_a_register(node: NodeRecord) -> bool:
    return node.opcode == "Register"
