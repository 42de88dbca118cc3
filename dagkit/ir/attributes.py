"""The words around a function, a variable, a parameter or a call: which are kept, and which are skipped.

Whatever no table here names is refused, since it may change what the code has to do.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from dagkit.errors import Unsupported
from dagkit.ir.syntax import Lexer, Node, integer_of, kind_of
from dagkit.ops.floats import FAST_MATH


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Kept, and honoured where they matter.

LINKAGE_AND_VISIBILITY = _names("""
    private internal available_externally linkonce linkonce_odr weak weak_odr common extern_weak external
    dso_local hidden protected unnamed_addr local_unnamed_addr externally_initialized
""")
OF_PARAMETERS = _names("inreg signext zeroext noundef noalias nocapture readnone readonly writeonly")
MEMORY_EFFECTS = _names("""
    memory readnone readonly writeonly argmemonly inaccessiblememonly inaccessiblemem_or_argmemonly
""")
# A target must look at these, and refuse a function whose code would not obey them.
FOR_THE_TARGET = _names('"target-cpu" "target-features" "probe-stack" ssp sspstrong sspreq')
_READ = LINKAGE_AND_VISIBILITY | OF_PARAMETERS | MEMORY_EFFECTS | FOR_THE_TARGET | {"comdat"}
CONVENTION = re.compile(r"\w+cc|cc\s*\d+|(amdgpu|ptx|spir)_\w+")

# Skipped. Code that is right without them is right with them.

_PROMISES = _names("""
    allocalign allockind allocptr allocsize builtin captures dead_on_return dead_on_unwind dereferenceable
    dereferenceable_or_null immarg initializes mustprogress nocallback nocreateundeforpoison
    nodivergencesource noext nofpclass nofree nonnull norecurse noreturn nosync nounwind range returned
    speculatable vscale_range willreturn writable "alloc-family" "alloc-variant-zeroed" "modular-format"
    "uniform-work-group-size" "amdgpu-flat-work-group-size" "amdgpu-max-num-workgroups" "amdgpu-agpr-alloc"
    "amdgpu-implicitarg-num-bytes" "nvvm.maxntid" "nvvm.reqntid"
""")
_PERMISSIONS = _names("""
    "approx-func-fp-math" "less-precise-fpmad" "no-infs-fp-math" "no-nans-fp-math" "no-signed-zeros-fp-math"
    "no-trapping-math" "unsafe-fp-math" "reciprocal-estimates" "fp-contract-model" "amdgpu-unsafe-fp-atomics"
""")
_HINTS = _names("""
    alwaysinline cold hot inlinehint jumptable minsize nonlazybind optdebug optforfuzzing optnone optsize
    "tune-cpu" "min-legal-vector-width" "prefer-vector-width" "profile-sample-accurate" "use-sample-profile"
    "amdgpu-waves-per-eu" "amdgpu-memory-bound" "amdgpu-wave-limiter" "nvvm.minctasm" "nvvm.maxnreg"
""")
_FORBID_WHAT_DAGKIT_NEVER_DOES = _names("""
    convergent nobuiltin noduplicate noinline nomerge nooutline noredzone null_pointer_is_valid nocf_check
    noprofile skipprofile disable_sanitizer_instrumentation nosanitize_bounds nosanitize_coverage
    no_sanitize_address no_sanitize_hwaddress "no-builtins" "no-jump-tables" "disable-tail-calls"
    "no-stack-arg-probe" "no-realign-stack"
""")
_FOR_DEBUGGERS_AND_WARNINGS = _names("""
    uwtable "frame-pointer" "no-frame-pointer-elim" "no-frame-pointer-elim-non-leaf" "no-inline-line-tables"
    "dontcall-warn" "warn-stack-size"
""")
_MEAN_NOTHING_HERE = _names("""
    default dso_preemptable dllimport dllexport "stack-protector-buffer-size" "ssp-buffers-size"
    "relocation-model" "correctly-rounded-divide-sqrt-fp-math"
""")
_SKIPPED = (
    _PROMISES
    | _PERMISSIONS
    | frozenset(FAST_MATH)
    | _HINTS
    | _FORBID_WHAT_DAGKIT_NEVER_DOES
    | _FOR_DEBUGGERS_AND_WARNINGS
    | _MEAN_NOTHING_HERE
)
_SKIPPED_FAMILIES = ('"amdgpu-no-', '"no-builtin-')
# These are skipped only with a value that asks for what dagkit does anyway.
_USUAL_VALUES = {
    '"denormal-fp-math"': "(ieee|dynamic)(,(ieee|dynamic))?",
    '"denormal-fp-math-f32"': "(ieee|dynamic)(,(ieee|dynamic))?",
    '"use-soft-float"': "false",
    '"patchable-function-entry"': "0",
    '"zero-call-used-regs"': "skip",
    "addrspace": "0",
    "section": r"llvm\.metadata",  # what only LLVM itself reads
}

# These ask something of a definition's own code or place, and nothing of those who use it.
_ONLY_OF_DEFINITIONS = _names("""
    section partition gc naked noimplicitfloat safestack shadowcallstack fn_ret_thunk_extern
    speculative_load_hardening "stackrealign" "split-stack" "zero-call-used-regs" "patchable-function"
    "patchable-function-entry" "patchable-function-prefix" "denormal-fp-math" "denormal-fp-math-f32"
""")

_ATTRIBUTE = re.compile(
    r"""(?x) ;.*
    | (?P<name> "[^"]*" | \w+ ) (?: \s*=\s* (?P<value> "[^"]*" | \d+ ) | \s*\( (?P<inside> [^)]* ) \) )?"""
)


class Attribute(NamedTuple):
    """A string attribute's name keeps its quotes. `text` is the whole, as it was written."""

    name: str
    value: str
    text: str


def read_attributes(lexer: Lexer, node: Node, is_definition: bool = False) -> list[Attribute]:
    """The attributes among a tree's children, with those of the groups that it names."""
    attributes = []
    for token, attribute in _written(lexer, node):
        concerns_another_file = attribute.name in _ONLY_OF_DEFINITIONS and not is_definition
        if not (_is_understood(attribute) or concerns_another_file):
            raise Unsupported(f"the attribute {attribute.text[:80]}", lexer.position(token))
        attributes.append(attribute)
    return attributes


def memory_effects(attributes: list[Attribute]) -> list[str]:
    """What a function or a call promises about memory, such as `memory(none)`."""
    return [attribute.text for attribute in attributes if attribute.name in MEMORY_EFFECTS]


def _is_understood(attribute: Attribute) -> bool:
    if attribute.name in _READ or attribute.name in _SKIPPED or attribute.name.startswith(_SKIPPED_FAMILIES):
        return True
    if attribute.name in _USUAL_VALUES:
        return re.fullmatch(_USUAL_VALUES[attribute.name], attribute.value) is not None
    return CONVENTION.fullmatch(attribute.text) is not None


def _written(lexer: Lexer, node: Node) -> Iterator[tuple[Node, Attribute]]:
    """Each attribute, with the token that a refusal points at."""
    for part in node.children:
        kind = kind_of(part)
        if kind == "string_attribute":
            name, *value = part.children
            yield name, Attribute(str(name), "".join(value).strip('"'), "=".join(part.children))
        elif kind == "ADDRSPACE" and node.data != "variable_modifiers":
            yield part, Attribute("addrspace", str(integer_of(part)), str(part))
        elif kind == "GROUP":
            yield from ((part, attribute) for attribute in _in_group(lexer.groups.get(part, "")))
        elif kind == "WORD":
            name = re.split(r"\W", part)[0]
            yield part, Attribute(name, part.removeprefix(name).strip(' \t()"'), str(part))


@lru_cache(maxsize=64)
def _in_group(text: str) -> list[Attribute]:
    attributes = []
    for found in _ATTRIBUTE.finditer(text.partition("{")[2]):
        if found["name"]:
            value = found["value"] or found["inside"] or ""
            attributes.append(Attribute(found["name"], value.strip('"'), found[0]))
    return attributes
