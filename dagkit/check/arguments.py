"""What callers pass to `check`, checked and brought into one form."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

from dagkit.errors import Error


def whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral):
        raise Error(f"{name} must be a whole number, not {value!r}")
    return int(value)


def as_rows(inputs: Any) -> list[Sequence[Any]] | None:
    """A row of one argument may be just that argument."""
    if inputs is None:
        return None
    inputs = inputs.tolist() if hasattr(inputs, "tolist") else inputs  # from NumPy
    if not isinstance(inputs, Iterable) or isinstance(inputs, str | bytes | Mapping):
        raise Error(
            f"inputs must be a list with a row of arguments for each call, such as [(1, 2)], not {inputs!r}. "
            "To choose how many inputs are made up, use count"
        )
    return [row if isinstance(row, list | tuple) else [row] for row in inputs]
