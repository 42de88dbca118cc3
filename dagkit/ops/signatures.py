"""The signatures in which one type depends on another. "An integer" or "a float" may be a vector of them."""

from dagkit.ops.shapes import ANY, CHAIN, DOUBLE, GLUE, I32, INTEGER, NAME, Allowed, Shape, signature

Shapes = tuple[Shape, ...]


def is_boolean_for(result: Shape, operand: Shape) -> bool:
    return result.is_integer and result.bits == 1 and result.has_lanes_of(operand)


def is_wider(wide: Shape, narrow: Shape) -> bool:
    return wide.kind == narrow.kind and wide.has_lanes_of(narrow) and wide.bits > narrow.bits


def is_twice_as_wide(whole: Shape, half: Shape) -> bool:
    return whole == half._replace(bits=2 * half.bits)


# Integers


@signature("an integer", gives="that type")
def integer_unary(result: Shape, a: Shape) -> bool:
    return a.is_integer and result == a


@signature("two integers of one type", gives="that type")
def integer_binary(result: Shape, a: Shape, b: Shape) -> bool:
    return a.is_integer and result == a == b


@signature("three integers of one type", gives="that type")
def integer_ternary(result: Shape, a: Shape, b: Shape, c: Shape) -> bool:
    return a.is_integer and result == a == b == c


@signature("two integers", gives="the type of the first")
def shift(result: Shape, a: Shape, amount: Shape) -> bool:
    return a.is_integer and result == a and amount.is_integer  # the target chooses the amount's type


@signature("an integer of an even number of bytes", gives="that type")
def byte_swap(result: Shape, a: Shape) -> bool:
    return a.is_integer and a.bits % 16 == 0 and result == a


@signature("two integers of one type", gives="that type and an i1", result_count=2)
def with_overflow(result: Shape, overflow: Shape, a: Shape, b: Shape) -> bool:
    return a.is_integer and result == a == b and is_boolean_for(overflow, a)


@signature("two integers of one type", gives="an integer of at least two bits")
def three_way_comparison(result: Shape, a: Shape, b: Shape) -> bool:
    return a.is_integer and a == b and result.is_integer and result.bits >= 2 and result.has_lanes_of(a)


@signature("an integer and the name of a type", gives="the integer's type")
def integer_and_type(result: Shape, a: Shape, named_type: Shape) -> bool:
    return a.is_integer and result == a and NAME.test(named_type)


@signature("two integers of one type", gives="an integer twice as wide")
def join_halves(result: Shape, low: Shape, high: Shape) -> bool:
    return low.is_integer and low == high and is_twice_as_wide(result, low)


@signature("an integer and an index", gives="an integer half as wide")
def choose_half(result: Shape, a: Shape, index: Shape) -> bool:
    return a.is_integer and is_twice_as_wide(a, result) and INTEGER.test(index)


@signature("two integers of one type and a double", gives="the integers' type")
def with_probability(result: Shape, a: Shape, b: Shape, probability: Shape) -> bool:
    return a.is_integer and result == a == b and DOUBLE.test(probability)


# Floats


@signature("a float", gives="that type", takes_floats=True, gives_float=True)
def float_unary(result: Shape, a: Shape) -> bool:
    return a.is_float and result == a


@signature("two floats of one type", gives="that type", takes_floats=True, gives_float=True)
def float_binary(result: Shape, a: Shape, b: Shape) -> bool:
    return a.is_float and result == a == b


@signature("three floats of one type", gives="that type", takes_floats=True, gives_float=True)
def float_ternary(result: Shape, a: Shape, b: Shape, c: Shape) -> bool:
    return a.is_float and result == a == b == c


@signature("a float and a constant i32", gives="an i1", takes_floats=True, constant_operands=(1,))
def float_class_test(result: Shape, a: Shape, classes: Shape) -> bool:
    return a.is_float and I32.test(classes) and is_boolean_for(result, a)


# Comparisons


@signature("two values of one type and a condition code", gives="an integer")
def setcc(result: Shape, a: Shape, b: Shape, code: Shape) -> bool:
    return ANY.test(a) and a == b and NAME.test(code) and result.is_integer and result.has_lanes_of(a)


@signature("two values of one type", gives="an i1")
def icmp(result: Shape, a: Shape, b: Shape) -> bool:
    return a == b and is_boolean_for(result, a)


@signature("two floats of one type", gives="an i1", takes_floats=True)
def fcmp(result: Shape, a: Shape, b: Shape) -> bool:
    return a.is_float and a == b and is_boolean_for(result, a)


# Casts


@signature("any value", gives="that type")
def same_type(result: Shape, a: Shape) -> bool:
    return ANY.test(a) and result == a


@signature("a number or a vector of numbers", gives="a type of the same size", is_cast=True)
def same_size(result: Shape, a: Shape) -> bool:
    size = a.bits * a.lanes
    return size > 0 and result.bits * result.lanes == size


@signature("an integer", gives="a wider one", is_cast=True)
def integer_extension(result: Shape, a: Shape) -> bool:
    return a.is_integer and is_wider(result, a)


@signature("an integer", gives="a narrower one", is_cast=True)
def integer_truncation(result: Shape, a: Shape) -> bool:
    return a.is_integer and is_wider(a, result)


@signature("a float", gives="a wider one", is_cast=True, takes_floats=True, gives_float=True)
def float_extension(result: Shape, a: Shape) -> bool:
    return a.is_float and is_wider(result, a)


@signature("a float", gives="a narrower one", is_cast=True, takes_floats=True, gives_float=True)
def float_truncation(result: Shape, a: Shape) -> bool:
    return a.is_float and is_wider(a, result)


@signature("a float", gives="an integer", is_cast=True, takes_floats=True)
def float_to_integer(result: Shape, a: Shape) -> bool:
    return a.is_float and result.is_integer and result.has_lanes_of(a)


@signature("an integer", gives="a float", is_cast=True, gives_float=True)
def integer_to_float(result: Shape, a: Shape) -> bool:
    return a.is_integer and result.is_float and result.has_lanes_of(a)


@signature("a pointer", gives="an integer", is_cast=True)
def pointer_to_integer(result: Shape, a: Shape) -> bool:
    return a.is_pointer and result.is_integer and result.has_lanes_of(a)


@signature("an integer", gives="a pointer", is_cast=True)
def integer_to_pointer(result: Shape, a: Shape) -> bool:
    return a.is_integer and result.is_pointer and result.has_lanes_of(a)


@signature("a pointer", gives="one in another address space", is_cast=True)
def address_space_cast(result: Shape, a: Shape) -> bool:
    changes_space = result.address_space != a.address_space
    return a.is_pointer and result.is_pointer and result.has_lanes_of(a) and changes_space


# Vectors and aggregates


@signature("a vector and an index", gives="the type of a lane")
def extract_lane(result: Shape, vector: Shape, index: Shape) -> bool:
    return vector.is_vector and result == vector.lane and INTEGER.test(index)


@signature("a vector, a lane and an index", gives="the vector's type")
def insert_lane(result: Shape, vector: Shape, lane: Shape, index: Shape) -> bool:
    return vector.is_vector and result == vector and lane == vector.lane and INTEGER.test(index)


@signature("two vectors of one type and a mask", gives="a vector")
def shuffle(result: Shape, a: Shape, b: Shape, mask: Shape) -> bool:
    return a == b and mask.is_integer


@signature("a vector of integers", gives="the type of a lane")
def reduction(result: Shape, vector: Shape) -> bool:
    return vector.is_vector and vector.is_integer and result == vector.lane


@signature("an aggregate and a member", gives="the aggregate's type")
def insert_member(result: Shape, aggregate: Shape, member: Shape) -> bool:
    return result == aggregate


# Those with any number of operands. Each test gets all the results and all the operands.


@signature("one chain or more", gives="a chain", is_variadic=True)
def token_factor(results: Shapes, operands: Shapes) -> bool:
    return len(results) == 1 and len(operands) >= 1 and all(map(CHAIN.test, results + operands))


@signature(
    "a chain, a register and perhaps glue", gives="a value, a chain and perhaps glue", is_variadic=True
)
def copy_from_register(results: Shapes, operands: Shapes) -> bool:
    return are_before_glue(operands, CHAIN, ANY) and are_before_glue(results, ANY, CHAIN)


@signature(
    "a chain, a register, a value and perhaps glue", gives="a chain and perhaps glue", is_variadic=True
)
def copy_to_register(results: Shapes, operands: Shapes) -> bool:
    return are_before_glue(operands, CHAIN, ANY, ANY) and are_before_glue(results, CHAIN)


def are_before_glue(types: Shapes, *expected: Allowed) -> bool:
    """Whether the types are the expected ones, with nothing but glue after them."""
    values, rest = types[: len(expected)], types[len(expected) :]
    are_expected = all(allowed.test(type) for allowed, type in zip(expected, values))
    return len(values) == len(expected) and are_expected and all(map(GLUE.test, rest))


@signature("scalars of one type", gives="a vector", is_variadic=True)
def build_vector(results: Shapes, lanes: Shapes) -> bool:
    return len(results) == 1 and len(set(lanes)) == 1 and all(map(ANY.test, results + lanes))


@signature("a pointer and integer indices", gives="a pointer", is_variadic=True)
def getelementptr(results: Shapes, operands: Shapes) -> bool:
    starts_with_pointer = len(operands) >= 1 and operands[0].is_pointer
    return len(results) == 1 and starts_with_pointer and all(index.is_integer for index in operands[1:])


@signature("a value for each edge", gives="a value", is_variadic=True)
def phi(results: Shapes, operands: Shapes) -> bool:
    return len(results) == 1
