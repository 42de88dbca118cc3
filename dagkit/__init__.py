"""dagkit: a small, real compiler back end for learning how LLVM's SelectionDAG works."""

from pathlib import Path
from typing import Any

from dagkit.api import Optimized, Result, compile, explore, optimize
from dagkit.dag.rule import rule
from dagkit.errors import Error, Unsupported

__all__ = ["Error", "Optimized", "Result", "Unsupported", "compile", "example", "explore", "optimize", "rule"]


def example(name: str) -> str:
    """The IR of one of the lessons' examples."""
    examples = {path.stem: path for path in sorted((Path(__file__).parent / "examples").glob("*.ll"))}
    if name not in examples:
        raise Error(f"unknown example '{name}'; choose from {', '.join(examples)}")
    return examples[name].read_text(encoding="utf-8")


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext dagkit` brings the `%%dagkit` cell magic."""
    from dagkit.view.magic import register

    register(shell, explore)
