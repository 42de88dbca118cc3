"""The profile of a cast gains its two address spaces: https://github.com/llvm/llvm-project/pull/122912

The patch is in what `CSEMap.profile` adds for a cast that is in the map. Nothing else differs: with it
or without, whoever makes a cast asks the CSE map with both spaces in the key.
"""

from collections.abc import Hashable

from dagkit.dag.details import CastSpaces
from dagkit.dag.node import Node
from dagkit.switches import Switch


def both_spaces(cast: Node) -> Hashable:
    """After the patch, a cast's profile ends with its two spaces.  In LLVM: AddNodeIDCustom."""
    return CastSpaces(cast.detail.source, cast.detail.destination)


def nothing(cast: Node) -> Hashable:
    """Before the patch, AddNodeIDCustom had no case for a cast, and so added nothing."""
    return None


SWITCHES = [
    Switch(
        "addrspacecast_cse",
        "#122912: a cast's two address spaces are part of its profile in the CSE map.",
        {"on": both_spaces, "off": nothing},
        takes_function=True,
    ),
]
