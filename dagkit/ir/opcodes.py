"""The instructions of LLVM IR, by family, and the words that may go with them."""


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


INTEGER_BINARY = words("add sub mul udiv sdiv urem srem and or xor shl lshr ashr")
FLOAT_BINARY = words("fadd fsub fmul fdiv frem")
BINARY = INTEGER_BINARY | FLOAT_BINARY
CASTS = words(
    "trunc zext sext fptrunc fpext fptoui fptosi uitofp sitofp ptrtoint ptrtoaddr inttoptr bitcast "
    "addrspacecast"
)
PREDICATES = {
    "icmp": words("eq ne ugt uge ult ule sgt sge slt sle"),
    "fcmp": words("false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"),
}
FAST_MATH_FLAGS = words("fast nnan ninf nsz arcp contract afn reassoc")
FLAGS = {  # each with the instructions that take it
    **dict.fromkeys(FAST_MATH_FLAGS, FLOAT_BINARY | words("fneg fcmp fptrunc fpext select phi call")),
    **dict.fromkeys(("inbounds", "nusw"), words("getelementptr")),
    "nuw": words("add sub mul shl trunc getelementptr"),
    "nsw": words("add sub mul shl trunc"),
    "exact": words("udiv sdiv lshr ashr"),
    "disjoint": words("or"),
    "nneg": words("zext uitofp"),
    "samesign": words("icmp"),
    "volatile": words("load store"),
}

# Instructions whose result depends on their operands alone, and that change nothing.
PURE = BINARY | CASTS | words(
    "fneg icmp fcmp select freeze getelementptr extractvalue insertvalue "
    "extractelement insertelement shufflevector"
)  # fmt: skip

# The words of valid IR that dagkit refuses, by the feature that they belong to.
UNSUPPORTED = {
    "atomics": "atomic atomicrmw cmpxchg fence",
    "exceptions": "personality invoke landingpad resume catchswitch catchpad catchret cleanuppad cleanupret",
    "inline assembly": "asm module callbr",
    "varargs": "va_arg",
    "computed branches": "indirectbr blockaddress",
    "aliases": "alias ifunc",
    "guaranteed tail calls": "musttail",
    "function prefixes": "prefix prologue",
    "use-list orders": "uselistorder uselistorder_bb",
    "special pointers": "dso_local_equivalent no_cfi ptrauth",
    "special arguments": "inalloca preallocated nest swifterror swiftself swiftasync",
}
