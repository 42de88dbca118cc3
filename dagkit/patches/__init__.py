"""The five patches. Each module declares its switches, and keeps the designs that were superseded."""

from collections.abc import Mapping
from typing import Any

from dagkit.errors import Error
from dagkit.patches import (
    addrspacecast_cse,
    control_flow_intrinsics,
    pointer_replacer,
    store_merging,
    store_retval,
)

_PATCHES = (addrspacecast_cse, store_retval, store_merging, pointer_replacer, control_flow_intrinsics)
SWITCHES = {switch.name: switch for patch in _PATCHES for switch in patch.SWITCHES}


def resolve(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The mechanism behind every switch, given the settings that differ from the defaults."""
    for name in settings:
        if name not in SWITCHES:
            raise Error(f"unknown switch '{name}'; the switches are {', '.join(SWITCHES)}")
    return {name: switch.resolve(settings.get(name, switch.default)) for name, switch in SWITCHES.items()}
