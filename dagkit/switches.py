"""What a switch is. The switches themselves are declared in `patches/`, each beside its patch."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from dagkit.errors import Error

# What the compiler reads: for each switch, the mechanism that its setting stands for.
Options = Mapping[str, Any]


@dataclass(frozen=True)
class Switch:
    """A named setting. The widgets, the command line and the docs all read this declaration.

    A "choice" maps each of its values, default first, to a mechanism. A "number" is a count. A "set"
    takes any of the names in `choices`, and None leaves it to a preset.
    """

    name: str
    help: str
    choices: Mapping[str, Any] = field(default_factory=lambda: {"on": True, "off": False})
    kind: Literal["choice", "number", "set"] = "choice"
    number: int = 0  # the default of a "number"
    takes_function: bool = False  # whether a learner's own function may stand in for a choice

    @property
    def is_boolean(self) -> bool:
        return list(self.choices) == ["on", "off"]

    @property
    def default(self) -> Any:
        if self.kind == "choice":
            return True if self.is_boolean else next(iter(self.choices))
        return self.number if self.kind == "number" else None

    @property
    def usage(self) -> str:
        """The name with its values, default first."""
        if self.kind == "number":
            return f"{self.name}={self.number}|N"
        separator = "," if self.kind == "set" else "|"
        return f"{self.name}={separator.join(self.choices)}"

    def resolve(self, setting: Any) -> Any:
        """The mechanism for a setting, given as a Python value or as text from the command line."""
        if self.kind == "number":
            if not str(setting).removeprefix("-").isdecimal():
                raise Error(f"{self.name} takes an integer, not '{setting}'")
            return int(setting)
        if self.kind == "set":
            if setting is None:
                return None
            is_list = isinstance(setting, Iterable) and not isinstance(setting, str)
            names = setting if is_list else str(setting).replace(",", " ").split()
            return frozenset(self._known(str(name)) for name in names)
        if callable(setting) and self.takes_function:
            return setting
        if isinstance(setting, bool) and self.is_boolean:
            setting = "on" if setting else "off"
        return self.choices[self._known(str(setting))]

    def _known(self, value: str) -> str:
        if value not in self.choices:
            raise Error(f"unknown value '{value}' for {self.name}; the values are {', '.join(self.choices)}")
        return value
