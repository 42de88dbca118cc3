"""D31068, "Expand MergedConsecutiveStores to better handle Giving up in Chain Analysis", and what replaced it."""

from dagkit.switches import Switch

SWITCHES = [
    Switch(
        "store_chains",
        "What is done about a chain of stores too long for chain analysis.",
        dict.fromkeys(("any_order", "r346432", "d31068", "none")),
        takes_function=True,
    ),
    Switch("alias_depth", "How many steps chain analysis takes before it gives up.", kind="number", number=18),
]
