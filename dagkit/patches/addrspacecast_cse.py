"""Two identical casts become one node: https://github.com/llvm/llvm-project/pull/122912

The DAG does not make a node that it already has: that is CSE. Whoever wants a node builds a key, and the
CSE map compares the key with the *profile* of each node that has the same hash. A profile is worked out
afresh from the node: its opcode, types and operands, and then whatever else matters for that opcode.

An address space is one of a GPU's kinds of memory, and an `addrspacecast` converts a pointer from one to
another. The node carries both numbers. For a cast of t2 from space 0 to space 5:

    the key, from getAddrSpaceCast      (addrspacecast, i64, t2, [0 -> 5])
    the profile, before the patch       (addrspacecast, i64, t2)
    the profile, after it               (addrspacecast, i64, t2, [0 -> 5])

The short profile caused two faults, and the patch cures both:

    a missed merge      No key could equal a profile, so each request made a new node. Later passes mostly
                        merge the copies, but a combine that needs equal casts to be one node cannot wait.
    wrong code          A cast whose operand is replaced is looked up again, by its own short profile. So two
                        casts to *different* spaces could become one. The pull request does not mention this.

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
