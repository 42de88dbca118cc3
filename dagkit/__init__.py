"""dagkit: a small, real compiler back end for learning how LLVM's SelectionDAG works."""

import sys
from pathlib import Path
from typing import Any

from dagkit.dependencies import require_dependencies

require_dependencies()

# `prove` is also the name of a folder. `api` imports that first, so the function takes the name last.
from dagkit.api import (
    Optimized,
    Result,
    audit,
    compile,
    cpp_rule,
    explore,
    llc,
    matrix,
    optimize,
    prove,
    read_dump,
    wave,
)
from dagkit.dag.rule import rule
from dagkit.errors import Error, Unsupported

__all__ = [
    "Error",
    "Optimized",
    "Result",
    "Unsupported",
    "audit",
    "compile",
    "cpp_rule",
    "example",
    "explore",
    "llc",
    "matrix",
    "optimize",
    "prove",
    "read_dump",
    "rule",
    "wave",
]


def example(name: str) -> str:
    """The IR of one of the lessons' examples."""
    examples = {path.stem: path for path in sorted((Path(__file__).parent / "examples").glob("*.ll"))}
    if name not in examples:
        raise Error(f"unknown example '{name}'; choose from {', '.join(examples)}")
    return examples[name].read_text(encoding="utf-8")


def load_ipython_extension(shell: Any) -> None:
    """Define `%%dagkit` and `%%cpp_rule`. In a notebook, `import dagkit` is enough for that."""
    from dagkit.course.machinery.skipping import skip_what_cannot_run
    from dagkit.llvm.cpp import register_magic
    from dagkit.view.magic import register

    register(shell, explore)
    register_magic(shell)
    skip_what_cannot_run(shell)


if "IPython" in sys.modules and (_shell := sys.modules["IPython"].get_ipython()):
    load_ipython_extension(_shell)
