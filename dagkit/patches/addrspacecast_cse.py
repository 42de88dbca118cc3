"""Two identical casts become one node: https://github.com/llvm/llvm-project/pull/122912

The DAG does not make a node that it already has: that is CSE. Whoever wants a node builds a key, and the
CSE map compares the key with the *profile* of each node in the key's bucket. A profile is worked out
afresh from the node: its opcode, types and operands, and then whatever else matters for that opcode.

An `addrspacecast` carries the two address spaces that it casts between. For a cast of t2 from 0 to 5:

    the key, from getAddrSpaceCast      (addrspacecast, i64, t2, [0 -> 5])
    the profile, before the patch       (addrspacecast, i64, t2)
    the profile, after it               (addrspacecast, i64, t2, [0 -> 5])

Before the patch, no key could equal a profile, so each request made a new node. Later passes mostly merge
the copies, which hid the fault. And when a cast's operand is replaced, the cast is looked up by its own
profile. Then two casts to *different* spaces can be taken for the same.

`CSEMap.profile` calls one of the two functions below for the last part of a cast's profile.
"""

from collections.abc import Hashable

from dagkit.dag.details import CastSpaces
from dagkit.dag.node import Node
from dagkit.switches import Switch


def nothing(cast: Node) -> Hashable:
    """Before the patch, AddNodeIDCustom had no case for a cast, and so added nothing."""
    return None


def both_spaces(cast: Node) -> Hashable:
    """After the patch, a cast's profile ends with its two spaces.  In LLVM: AddNodeIDCustom."""
    return CastSpaces(cast.detail.source, cast.detail.destination)


SWITCHES = [
    Switch(
        "addrspacecast_cse",
        "#122912: a cast's two address spaces are part of its profile in the CSE map.",
        {"on": both_spaces, "off": nothing},
        takes_function=True,
    ),
]
