"""After `git pull`, a checkout may need a package that its environment does not have yet."""

import os
import shlex
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).parents[1]
# Those of every platform. Where llvmlite or rattler is absent, the code that needs it says so.
MODULES = (
    "IPython",
    "anywidget",
    "filecheck",
    "graphviz",
    "ipykernel",
    "ipywidgets",
    "jupyter_client",
    "jupyterlab",
    "lark",
    "matplotlib",
    "nbformat",
    "psutil",
    "pygments",
    "pygraphviz",
    "traitlets",
    "z3",
)


class MissingDependency(ModuleNotFoundError):
    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback."""
        return [str(self)]


def require_dependencies() -> None:
    """Say what to run now, or the lack would show as a traceback in the middle of a lesson."""
    if not (CHECKOUT / "pyproject.toml").exists():  # pip has installed dagkit, and all that it needs
        return
    if missing := [module for module in MODULES if find_spec(module) is None]:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        command = join([sys.executable, "-m", "pip", "install", "--editable", str(CHECKOUT)])
        _show_without_traceback()
        raise MissingDependency(f"dagkit now needs {', '.join(missing)}. In a terminal, run: {command}")


def _show_without_traceback() -> None:
    """The `dagkit` command imports the package before it can catch anything."""
    show_others = sys.excepthook

    def show(kind: type[BaseException], error: BaseException, traceback: Any) -> None:
        if isinstance(error, MissingDependency):
            print(error, file=sys.stderr)
        else:
            show_others(kind, error, traceback)

    sys.excepthook = show
