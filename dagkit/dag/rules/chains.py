"""Chain analysis. The builder orders every store after everything before it; these rules keep only the
order that matters."""

from dagkit.dag.alias import is_plain_access, locate
from dagkit.dag.node import Node, Value
from dagkit.dag.rule import Replacement, rule
from dagkit.dag.selection_dag import MAX_PARALLEL_CHAINS, SelectionDAG

WIDEST_SEARCHED = 16  # chain analysis does not look behind a TokenFactor with more operands


@rule("TokenFactor")
def simplify_token_factor(dag: SelectionDAG, node: Node) -> Replacement:
    """A TokenFactor takes in TokenFactors that only it uses, and drops the chains that others imply.
    In LLVM: DAGCombiner::visitTokenFactor."""
    chains: list[Value] = []
    waiting = list(reversed(node.operands))
    while waiting:
        chain = waiting.pop()
        fits = len(chains) + len(waiting) + len(chain.operands) <= MAX_PARALLEL_CHAINS
        if chain.opcode == "TokenFactor" and chain.has_one_use and fits:
            waiting += reversed(chain.operands)
        else:
            chains.append(chain)
    implied = {dag.entry, *(chain.node.chain for chain in chains if chain.opcode != "TokenFactor")}
    needed = tuple(dict.fromkeys(chain for chain in chains if chain not in implied))
    return None if needed == node.operands else dag.token_factor(needed)


def gather_aliases(dag: SelectionDAG, access: Node, start: Value) -> list[Value] | None:
    """Walk up from `start`, stepping over what cannot alias, and list what the access must wait for.
    None means that the walk gave up.  In LLVM: DAGCombiner::GatherAllAliases."""
    location, limit = locate(access), dag.options["alias_depth"]
    aliases, seen, stack, depth, passed_any = [], set(), [start], 0, False
    while stack:
        if depth > limit:
            return None
        chain = stack.pop()
        if chain in seen or chain is dag.entry:
            continue
        seen.add(chain)
        if chain.opcode == "TokenFactor" and len(chain.operands) <= WIDEST_SEARCHED:
            stack += reversed(chain.operands)
            depth += 1
        elif chain.opcode in ("load", "store") and (
            chain.opcode == access.opcode == "load" or not location.may_overlap(locate(chain.node))
        ):
            stack.append(chain.operands[0])
            depth, passed_any = depth + 1, True
        else:
            aliases.append(chain)
    return aliases if passed_any else [start]


def find_better_chain(dag: SelectionDAG, access: Node, start: Value) -> Value:
    """The earliest chain that the access can have in place of `start`.  In LLVM: FindBetterChain."""
    return dag.token_factor(aliases) if (aliases := gather_aliases(dag, access, start)) is not None else start


def on_chain(dag: SelectionDAG, access: Node, chain: Value) -> Node:
    """The same load or store, on another chain. It keeps its place in the source."""
    if chain is access.chain:
        return access
    dag.line, dag.order = access.line, access.order
    return dag.node(access.opcode, access.types, chain, *access.operands[1:], detail=access.detail).node


def move_up(dag: SelectionDAG, access: Node, chain: Value) -> dict[Value, Value]:
    """What came after the access must now wait both for it and for its old chain.
    In LLVM: DAGCombiner::replaceStoreChain."""
    *values, after = on_chain(dag, access, chain).results
    return dict(zip(access.results, [*values, dag.token_factor([access.operands[0], after])]))


@rule("load", "store")
def improve_chain(dag: SelectionDAG, node: Node) -> Replacement:
    """A load or store  ->  the same, on a chain that skips what it cannot alias.
    In LLVM: DAGCombiner::FindBetterChain."""
    old = node.operands[0]
    if not is_plain_access(node) or old is dag.entry:
        return None
    aliases = gather_aliases(dag, node, old)
    if aliases is None:
        limit = dag.options["alias_depth"]
        return dag.decline(f"chain analysis gave up: it needs more steps than alias_depth, which is {limit}")
    if aliases == [old]:
        return None
    needs = f"only for {', '.join(map(str, aliases))}" if aliases else "for nothing"
    dag.because(f"The {node.opcode} {node} skips what it cannot alias, and waits {needs}.")
    return move_up(dag, node, dag.token_factor(aliases))


@rule("load")
def forward_distant_store(dag: SelectionDAG, node: Node) -> Replacement:
    """A load of what was stored a while ago, with nothing since that may alias  ->  the stored value.
    In LLVM: FindBetterChain, and then ForwardStoreValueToDirectLoad."""
    aliases = gather_aliases(dag, node, node.operands[0]) if is_plain_access(node) else None
    if not aliases or aliases[1:] or aliases[0].opcode != "store" or not is_plain_access(aliases[0].node):
        return None
    store = aliases[0].node
    stored = store.operands[1]
    is_whole = stored.type == store.detail.type == node.detail.type == node.type
    return (stored, node.operands[0]) if is_whole and locate(store) == locate(node) else None
