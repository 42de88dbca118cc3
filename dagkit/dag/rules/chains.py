"""Keeping chains simple."""

from dagkit.dag.node import Node
from dagkit.dag.rule import Replacement, rule, rules_in
from dagkit.dag.selection_dag import MAX_PARALLEL_CHAINS, SelectionDAG


@rule("TokenFactor")
def simplify_token_factor(dag: SelectionDAG, node: Node) -> Replacement:
    """A TokenFactor drops repeats and the entry token, and takes in TokenFactors that only it uses.
    In LLVM: DAGCombiner::visitTokenFactor."""
    chains, room = [], MAX_PARALLEL_CHAINS - len(node.operands)
    for chain in node.operands:
        if chain.opcode == "TokenFactor" and chain.has_one_use and len(chain.operands) - 1 <= room:
            chains += chain.operands
            room -= len(chain.operands) - 1
        elif chain is not dag.entry:
            chains.append(chain)
    return None if tuple(dict.fromkeys(chains)) == node.operands else dag.token_factor(chains)


RULES = rules_in(globals())
