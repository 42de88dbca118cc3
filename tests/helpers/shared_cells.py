"""Which cells of a release's notebook still have to run, when other releases' copies of it have run."""

import ast
import re

from IPython.core.inputtransformer2 import TransformerManager


def names_used(cell):
    return set(re.findall(r"\w+", cell))


def names_set(cell):
    """The names that a cell defines or assigns, or whose attributes or items it assigns."""
    if cell.startswith("%%"):
        return names_used(cell.partition("\n")[0])
    names = set()
    for node in ast.walk(ast.parse(TransformerManager().transform_cell(cell))):
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            names.add(node.name)
        elif isinstance(getattr(node, "ctx", None), ast.Store):
            names.add(re.match(r"\w*", ast.unparse(node))[0])
    return names


def cells_to_run(cells, other_copies):
    """The cells that no other copy has, those that use what these set, and those that either kind needs."""
    shared = {cell for copy in other_copies for cell in copy}
    chosen = set()
    changed_names = set()
    for index, cell in enumerate(cells):
        if cell not in shared or names_used(cell) & changed_names:
            chosen.add(index)
            changed_names |= names_set(cell)

    needed_names = set()
    for index, cell in reversed(list(enumerate(cells))):
        imported = names_used(" ".join(re.findall(r"(?m)^(?:from \S+ )?import (\([^)]*|.*)", cell)))
        if index in chosen or (names_set(cell) | imported) & needed_names:
            chosen.add(index)
            needed_names |= names_used(cell)
    return [cells[index] for index in sorted(chosen)]
