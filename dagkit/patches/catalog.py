"""Every switch: those of the five patches, and those that show what the compiler does without a part."""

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
from dagkit.switches import Switch

_IN_ORDER = [
    Switch("cse", "The DAG's CSE map: a node that already exists is not made again."),
    Switch("ir_cse", "Merge equal IR instructions before the DAG is built. Not run at -O0."),
    Switch("machine_cse", "Merge equal machine instructions after selection. Not run at -O0."),
    *addrspacecast_cse.SWITCHES,
    *store_retval.SWITCHES,
    *store_merging.SWITCHES,
    Switch(
        "alias_depth", "How many steps chain analysis may take before it gives up.", kind="number", number=18
    ),
    *pointer_replacer.SWITCHES,
    *control_flow_intrinsics.SWITCHES,
]
SWITCHES = {switch.name: switch for switch in _IN_ORDER}


def resolve_switches(settings: Mapping[str, Any]) -> dict[str, Any]:
    """The mechanism behind every switch, given the settings that differ from the defaults."""
    for name in settings:
        if name not in SWITCHES:
            raise Error(f"unknown switch '{name}'; the switches are {', '.join(SWITCHES)}")
    return {name: switch.resolve(settings.get(name, switch.default)) for name, switch in SWITCHES.items()}
