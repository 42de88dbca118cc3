"""The generic combines. For each node they are tried in this order, before the target's.

A rule need not ask what is legal. After legalization, the combiner declines any rule that would make a
node the target cannot select.
"""

from dagkit.dag.rules import algebra, chains, constants, extensions, memory, selects

RULES = [*constants.RULES, *algebra.RULES, *selects.RULES, *extensions.RULES, *memory.RULES, *chains.RULES]
