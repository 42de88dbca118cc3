"""What the prover answers."""

from collections.abc import Mapping
from typing import NamedTuple

from dagkit.steps import Ref

WORK = 3_000_000  # for one question, in z3's own units: about half a second
STALLED = "the solver could not settle it in time"
INEXACT = "a fast-math flag may allow it"


class Contents(NamedTuple):
    address: int  # in the generic space
    bytes: bytes


class Refutation(NamedTuple):
    """Inputs on which a new DAG is wrong."""

    inputs: dict[str, int]  # bit patterns by name, a vector's lane 0 lowest. One that is poison is left out
    given: str  # the same and the memory, for people
    expected: str
    got: str
    what: str = ""  # what differs
    cause: str = ""  # the same, if it is a sentence that names a fault of a chain or of an access
    pointers: Mapping[str, int] = {}  # the generic address of each input or global that leads to memory
    memory: tuple[Contents, ...] = ()  # what the loads find, before any store
    old_values: Mapping[Ref, str] = {}  # what each node gives on these inputs
    new_values: Mapping[Ref, str] = {}

    def __repr__(self) -> str:
        rows = {"inputs": self.given, "differs": self.what, "expected": self.expected, "got": self.got}
        return "\n".join(f"  {label + ':':10}{text}" for label, text in rows.items() if text)


class Proof(NamedTuple):
    """`status` is "proved", "refuted", "unknown" or, from `dagkit.prove`, "never fired"."""

    status: str
    reason: str = ""
    counterexample: Refutation | None = None
    covered: tuple[str, ...] = ()  # by `dagkit.prove`
    suspect: Refutation | None = None  # if unknown: inputs that break it, but that may never occur
    repeated: tuple[str, ...] = ()  # if proved: the inputs that it uses more often, and takes not to be undef

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __repr__(self) -> str:
        found = [str(self.counterexample)] if self.counterexample else []
        headline = ": ".join(filter(None, [self.status, self.reason]))
        return "\n".join([headline, *found, *(f"  {line}" for line in self.covered)])


PROVED = Proof("proved")


class Unknown(Exception):
    """The two DAGs cannot be compared. The text is the reason."""
