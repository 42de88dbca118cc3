"""Chain analysis. The builder orders every store after everything before it; these rules keep only the
order that matters."""

from dagkit.dag.alias import BaseIndexOffset, Footprint, is_plain_access, locate
from dagkit.dag.rule import Node, Replacement, Value, rule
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
    # Whatever waits for a node also waits for that node's own chain.
    implied = {dag.entry, *(chain.node.chain for chain in chains if chain.opcode != "TokenFactor")}
    needed = tuple(dict.fromkeys(chain for chain in chains if chain not in implied))
    return None if needed == node.operands else dag.token_factor(needed)


def gather_aliases(dag: SelectionDAG, access: Node, start: Value) -> list[Value] | None:
    """Walk up from `start`, stepping over what cannot alias, and list what the access must wait for.
    None means that the walk gave up.  In LLVM: DAGCombiner::GatherAllAliases."""
    location = locate(access)
    aliases, seen, stack = [], set(), [start]
    depth = 0  # the steps taken so far
    passed_any = False
    while stack:
        if depth > dag.options["alias_depth"]:
            return None
        chain = stack.pop()
        if chain in seen or chain is dag.entry:
            continue
        seen.add(chain)
        if chain.opcode == "TokenFactor" and len(chain.operands) <= WIDEST_SEARCHED:
            stack += reversed(chain.operands)
            depth += 1
        elif _may_pass(access, location, chain.node):
            stack.append(chain.operands[0])
            depth += 1
            passed_any = True
        else:
            aliases.append(chain)
    return aliases if passed_any else [start]


def _may_pass(access: Node, location: BaseIndexOffset, earlier: Node) -> bool:
    """Whether an access may move above an earlier node."""
    if access.opcode == earlier.opcode == "load":
        return True
    return earlier.opcode in ("load", "store") and not location.may_overlap(locate(earlier))


def find_better_chain(dag: SelectionDAG, access: Node, start: Value) -> Value:
    """The earliest chain that the access can have in place of `start`.  In LLVM: FindBetterChain."""
    aliases = gather_aliases(dag, access, start)
    return start if aliases is None else dag.token_factor(aliases)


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
    after_both = dag.token_factor([access.operands[0], after])
    return dict(zip(access.results, [*values, after_both]))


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
    if not is_plain_access(node):
        return None
    chain = node.operands[0]
    aliases = gather_aliases(dag, node, chain)
    if not aliases or len(aliases) > 1:
        return None
    store = aliases[0].node
    if store.opcode != "store" or store.detail.volatile:
        return None
    stored = store.operands[1]
    is_whole = stored.type == store.detail.type == node.detail.type == node.type
    return (stored, chain) if is_whole and locate(store) == locate(node) else None


@rule("store")
def parallelize_any_order(dag: SelectionDAG, node: Node) -> Replacement:
    """A chain of loads and stores that cannot affect each other  ->  parallel ones, under a TokenFactor.
    In LLVM: DAGCombiner::parallelizeChainedStores, which follows only stores, and only in rising order.

    Chain analysis walks up once for each store, so it has to give up somewhere. Here one walk serves them
    all: it remembers the bytes that it has passed, and stops at the first access that touches one of them.
    """
    if not is_plain_access(node):
        return None
    run = _independent_run(node)
    if len(run) < 2:
        return None
    top = run[0].operands[0]
    moved = {old: on_chain(dag, old, top) for old in run}
    dag.because(f"None of these {len(run)} accesses can affect another, so they all hang from {top}.")
    loaded = {old.results[0]: new.results[0] for old, new in moved.items() if old.opcode == "load"}
    after_all = dag.token_factor(new.results[-1] for new in moved.values())
    return loaded | {node.results[0]: after_all}


def _independent_run(last: Node) -> list[Node]:
    """The longest stretch of chain that ends here, in which nothing writes what another access touches.

    The walk goes up a *layer* at a time: one access, or several parallel ones that a TokenFactor joins.
    """
    read, written = Footprint(), Footprint()
    run: list[Node] = []
    layer = [last]
    while layer:
        loaded = [locate(access) for access in layer if access.opcode == "load"]
        stored = [locate(access) for access in layer if access.opcode == "store"]
        is_written_later = any(written.may_overlap(location) for location in loaded + stored)
        if is_written_later or any(read.may_overlap(location) for location in stored):
            break
        read.add(loaded)
        written.add(stored)
        run += reversed(layer)
        layer = _layer_above(layer)
    return run[::-1]


def _layer_above(layer: list[Node]) -> list[Node]:
    """The access before this layer, or the parallel ones under a TokenFactor, if nothing else uses them."""
    shared_chain = layer[0].operands[0]
    if _count_users(shared_chain) != len(layer):
        return []
    above, stack = [], [shared_chain]
    while stack:
        chain = stack.pop()
        if chain is not shared_chain and _count_users(chain) != 1:
            return []
        if chain.opcode == "TokenFactor":
            stack += reversed(dict.fromkeys(chain.operands))
        else:
            above.append(chain.node)
    are_parallel = all(is_plain_access(access) and access.chain is above[0].chain for access in above)
    return above if are_parallel else []


def _count_users(chain: Value) -> int:
    """A load's value has users of its own, which do not count."""
    return len(chain.users if chain.opcode == "load" else chain.node.users)
