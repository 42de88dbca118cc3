"""Lets Run All reach a lesson's end on a machine that lacks real LLVM or the C++ toolchain.

A cell that raises Unavailable says so in a sentence, and does not count as failed. So does a later cell
that needs a variable which such a cell would have set. A lesson's author need do nothing for this.
"""

import ast
import re
from collections.abc import Iterator
from types import TracebackType
from typing import Any

from IPython.display import display

from dagkit.course.machinery.judging import Exercise, callout, not_checked, sentence
from dagkit.errors import Unavailable
from dagkit.view.show import Shown

SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


def skip_what_cannot_run(shell: Any) -> None:
    if Unavailable not in shell.custom_exceptions:
        Skipper(shell).install()


class Skipper:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.unset: dict[str, Unavailable] = {}  # the variables of skipped cells, and why they were skipped

    def install(self) -> None:
        self.shell.set_custom_exc((Unavailable, NameError), self.show_traceback)
        self.shell.events.register("post_run_cell", self.after_cell)

    def lack_behind(self, error: BaseException | None) -> Unavailable | None:
        if isinstance(error, NameError):
            return self.unset.get(error.name or "")
        return error if isinstance(error, Unavailable) else None

    def show_traceback(self, shell: Any, kind: type, error: Exception, traceback: Any, **_: Any) -> None:
        if not self.lack_behind(error):
            shell.showtraceback((kind, error, traceback))

    def after_cell(self, result: Any) -> None:
        error = getattr(result, "error_in_exec", None)  # an interrupted cell may have no result
        if not error or not (lack := self.lack_behind(error)):
            return
        result.error_in_exec = None  # so the kernel replies "ok", and Jupyter goes on
        code = self.shell.transform_cell(result.info.raw_cell)
        skipped = _statements_from(code, error.__traceback__)
        # An earlier value of such a variable would be taken for this cell's, so it goes.
        for name in (name for statement in skipped for name in _names_set_by(statement)):
            self.shell.user_ns.pop(name, None)
            self.unset[name] = lack
        exercises = list(self.exercises_checked_in(skipped))
        for exercise in exercises:
            display(exercise.record(not_checked(lack)))
        if not exercises:
            message = sentence(lack)
            if isinstance(error, NameError):
                message = f"This needs `{error.name}`, from a cell that was skipped."
            display(Shown(f"Skipped. {message}", callout("Skipped.", message, "#8b949e")))

    def exercises_checked_in(self, statements: list[ast.stmt]) -> Iterator[Exercise]:
        for statement in statements:
            for name in re.findall(r"(\w+)\.check\(", ast.unparse(statement)):
                if isinstance(exercise := self.shell.user_ns.get(name), Exercise):
                    yield exercise


def _statements_from(code: str, traceback: TracebackType | None) -> list[ast.stmt]:
    """The statement of the cell that raised, and those after it."""
    while traceback and traceback.tb_frame.f_code.co_name != "<module>":
        traceback = traceback.tb_next
    line = traceback.tb_lineno if traceback else 0
    return [statement for statement in ast.parse(code).body if (statement.end_lineno or line) >= line]


def _names_set_by(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    elif isinstance(node, DEFINITIONS):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name
    elif not isinstance(node, SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from _names_set_by(child)
