"""Metadata that asks something of a back end. NVPTX's mark of a kernel is honoured, and the rest is refused.

LangRef lets a compiler drop what is attached to an instruction, but not what a module or a global carries.
"""

import re
from collections.abc import Iterator

from lark import Token

from dagkit.errors import Unsupported
from dagkit.ir.syntax import Lexer, name_of
from dagkit.ir.values import Module

_SKIPPED_ON_GLOBALS = re.compile(
    r"""(?x) dbg | prof | type | section_prefix | callback | vcall_visibility | annotation | srcloc
    | kernel_arg_\w+ | reqd_work_group_size | work_group_size_hint | vec_type_hint"""
)
_READ_BY_LLVM = ("llvm.", "nvvm.", "amdgpu.")  # any other name is a front end's own
_SKIPPED_LISTS = ("llvm.dbg.", "llvm.ident", "llvm.commandline", "llvm.errno.tbaa")
# Module flags for debuggers, optimizers and linkers, or that position-independent code satisfies.
_SKIPPED_FLAGS = re.compile(
    r"""Dwarf Version|DWARF64|Debug Info Version|CodeView|debug-info-assignment-tracking|uwtable|frame-pointer
PIC Level|PIE Level|direct-access-external-data|SemanticInterposition|RtLibUseGOT|SmallDataLimit|SkipRaxSetup
wchar_size|min_enum_size|MaxTLSAlign|SDK Version|riscv-isa|probe-stack|stack-protector-guard.*|openmp.*
ThinLTO|UnifiedLTO|EnableSplitLTOUnit|Virtual Function Elim|ProfileSummary|CG Profile
amd(hsa|gpu)_code_object_version|amdgpu_printf_kind|nvvm-reflect-ftz""".replace("\n", "|")
)
# Others are skipped if they are turned off, or have the value that dagkit assumes.
_USUAL_VALUES = {"Code Model": "i32 1", "target-abi": '!"(ilp32|lp64)[fd]?"'}
_SKIPPED_NVVM_ANNOTATIONS = re.compile(r"(max|req)ntid[xyz]|minctasm|maxnreg")


def attachment_kind(token: str) -> str:
    """`, !noundef !5` -> `noundef`."""
    return token.split("!")[1].strip()


def read_metadata(lexer: Lexer, module: Module) -> None:
    """Look at all the metadata that is not an instruction's."""
    nodes = {}
    for token in lexer.dropped:
        if found := re.match(r"!([-\w$.\\]+)\s*=", token):
            nodes[found[1]] = token
        elif token.startswith((",", "!")) and not _SKIPPED_ON_GLOBALS.fullmatch(attachment_kind(token)):
            raise Unsupported(f"the metadata !{attachment_kind(token)} on a global", lexer.position(token))
    for name, token in nodes.items():
        if not name.startswith(_READ_BY_LLVM) or name.startswith(_SKIPPED_LISTS):
            continue
        for entry in _entries(token, nodes):
            if name == "llvm.module.flags":
                _check_module_flag(lexer, entry)
            elif name == "nvvm.annotations":
                _read_nvvm_annotation(lexer, entry, module)
            else:
                raise Unsupported(f"the metadata !{name}", lexer.position(token))


def _entries(named_list: Token, nodes: dict[str, Token]) -> Iterator[Token]:
    return (nodes[number] for number in re.findall(r"!(\d+)", named_list) if number in nodes)


def _check_module_flag(lexer: Lexer, entry: Token) -> None:
    found = re.search(r'(?s)!"([^"]*)"\s*,(.*)\}', entry)
    name, value = (found[1], " ".join(found[2].split())) if found else ("", "")
    if not _SKIPPED_FLAGS.fullmatch(name) and not re.fullmatch(_USUAL_VALUES.get(name, r"i\d+ 0"), value):
        raise Unsupported(f'the module flag "{name[:80]}"', lexer.position(entry))


def _read_nvvm_annotation(lexer: Lexer, entry: Token, module: Module) -> None:
    """Until 2025, an NVPTX kernel was marked by such an entry."""
    subject = re.search(r'@([-\w$.]+|"[^"]*")', entry)
    if subject is None:
        return
    for key, value in re.findall(r'!"([^"]*)"\s*,\s*(i32\s+1\b)?', entry):
        if key != "kernel" and not _SKIPPED_NVVM_ANNOTATIONS.fullmatch(key):
            raise Unsupported(f'the entry "{key[:80]}" of !nvvm.annotations', lexer.position(entry))
        if key == "kernel" and value and name_of(subject[0]) in module.functions:
            module.functions[name_of(subject[0])].convention = "ptx_kernel"
