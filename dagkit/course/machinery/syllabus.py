"""Which exercises a notebook should have: those of the lesson that it is a copy of."""

import importlib
import pkgutil
import re
from collections.abc import Iterator
from functools import cache

import dagkit.course
from dagkit.course.machinery.editions import COURSE, Notebook, read_notebook
from dagkit.course.machinery.judging import Exercise


def checked_in(notebook: Notebook) -> list[str]:
    """The full names of the course's exercises that the notebook's code checks, in its order."""
    return _checked(_code(notebook), _code(notebook, *_namesakes(notebook)))


def expected_in(notebook: Notebook) -> list[str]:
    """A lesson is known by its title, or by an exercise that the notebook checks."""
    checked, expected = checked_in(notebook), []
    lessons = _namesakes(notebook) or [lesson for lesson in _lessons() if _shares(lesson, notebook, checked)]
    for lesson in lessons:
        expected += checked_in(lesson)
    return list(dict.fromkeys([*expected, *checked]))


def _shares(lesson: Notebook, notebook: Notebook, checked: list[str]) -> bool:
    has_a_common_module = not set(_modules(_code(lesson))).isdisjoint(_modules(_code(notebook)))
    return has_a_common_module and not set(checked_in(lesson)).isdisjoint(checked)


def _namesakes(notebook: Notebook) -> list[Notebook]:
    return [lesson for lesson in _lessons() if _titles(lesson)[0] in _titles(notebook)]


def _titles(notebook: Notebook) -> list[str]:
    return [source.splitlines()[0].strip() for kind, source in notebook.cells if kind == "markdown"]


@cache
def _lessons() -> list[Notebook]:
    paths = sorted(COURSE.glob("notebooks/[0-9]*.ipynb"))
    return [lesson for path in paths if (lesson := read_notebook(path.read_bytes()))]


def _code(*notebooks: Notebook) -> str:
    """Without the lines that are comments."""
    return re.sub(r"(?m)^\s*#.*", "", "\n".join(cell for notebook in notebooks for cell in notebook.code))


def _checked(code: str, imports: str) -> list[str]:
    modules, names = list(_modules(imports)), []
    for variable in re.findall(r"(\w+)\.check\(", code):
        # Two lessons may each have a `the_test`. Then the import says which is meant.
        imported = rf" import (\([^)]*|.*)\b{variable}\b"
        for module in [module for module in modules if re.search(module + imported, imports)] or modules:
            member = getattr(importlib.import_module(module), variable, None)
            if isinstance(member, Exercise):
                names.append(member.name)
    return names


def _modules(code: str) -> Iterator[str]:
    for module in pkgutil.iter_modules(dagkit.course.__path__):
        if re.search(rf"dagkit\.course(\.| import .*\b){module.name}\b", code):
            yield f"dagkit.course.{module.name}"
