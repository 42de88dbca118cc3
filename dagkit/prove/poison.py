"""Which values of a function are never poison, by what its IR says.  In LLVM: isGuaranteedNotToBePoison."""

from dagkit.ir import values as ir
from dagkit.ir.cfg import closure

_SHIFTS = ("shl", "lshr", "ashr")
# Without flags, these give poison only if they are given some.
_PASS_IT_ON = frozenset(
    {
        *("add", "sub", "mul", "udiv", "sdiv", "urem", "srem", "and", "or", "xor", "icmp", "select", "phi"),
        *("fadd", "fsub", "fmul", "fdiv", "fneg", "fcmp", "fpext", "fptrunc", "sitofp", "uitofp"),
        *("trunc", "zext", "sext", "bitcast", "ptrtoint", "inttoptr", "getelementptr", "alloca"),
        *("extractvalue", "insertvalue"),
    }
)


def possibly_poison(function: ir.Function) -> set[ir.Local]:
    sources: list[ir.Local] = [value for value in function.arguments if "noundef" not in value.attributes]
    sources += [value for value in function.instructions() if not _stops_it(value) and _makes_it(value)]
    return set(closure(sources, lambda value: [user for user in value.users if not _stops_it(user)]))


def is_passed_as_noundef(value: ir.Local) -> bool:
    """If so, poison there is undefined behaviour, once that call is reached."""
    for call in (user for user in value.users if user.opcode == "call"):
        callee = call.operands[-1]
        parameters = callee.arguments if isinstance(callee, ir.Function) else []
        for promises in (call.argument_attributes, [parameter.attributes for parameter in parameters]):
            if any(given is value and "noundef" in own for given, own in zip(call.arguments, promises)):
                return True
    return False


def _stops_it(instruction: ir.Instruction) -> bool:
    if instruction.opcode == "call":
        return "noundef" in instruction.result_attributes
    return instruction.opcode == "freeze" or instruction.is_noundef_load


def _makes_it(instruction: ir.Instruction) -> bool:
    if instruction.flags or any(map(_is_undefined, instruction.operands)):
        return True
    if instruction.opcode in _SHIFTS:
        amount = instruction.operands[1]
        return not (isinstance(amount, ir.Constant) and amount.bits < getattr(amount.type, "bits", 0))
    return instruction.opcode not in _PASS_IT_ON


def _is_undefined(constant: ir.Value) -> bool:
    if isinstance(constant, ir.Aggregate):
        return any(map(_is_undefined, constant.elements))
    return isinstance(constant, ir.Undef)
