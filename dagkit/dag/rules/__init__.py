"""The generic combines. For each node they are tried in this order, before the target's.

A rule need not ask what is legal. After legalization, the combiner declines any rule that would make a
node the target cannot select.
"""

from dagkit.dag.rule import Rule, rules_of
from dagkit.dag.rules import algebra, chains, constants, extensions, memory, selects
from dagkit.dag.target import TargetLowering

RULES = [*rules_of(constants, algebra, selects, extensions, memory), chains.simplify_token_factor]


def rules_for(target: TargetLowering) -> list[Rule]:
    """RULES, and those that need alias analysis. Chains are improved only where stores can then merge."""
    if target.options["opt_level"] == 0:
        return RULES
    merging = target.options["store_chains"] if target.widest_merged_store else []
    return [*RULES, chains.forward_distant_store, *merging]
