"""The one exception family, and the source positions that its messages point at."""

from typing import Any, NamedTuple

NO_LLVMLITE = "this needs real LLVM, which comes with llvmlite, and that is not installed here"


class Source(NamedTuple):
    """A text, and the name to call it by in messages."""

    name: str
    text: str


class Position(NamedTuple):
    """A place in a source text. Lines and columns count from 1."""

    source: Source
    line: int
    column: int

    def __repr__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"

    def excerpt(self) -> str:
        """The line, cut to a readable width, with a caret under the column."""
        lines = self.source.text.split("\n")
        text = lines[min(self.line, len(lines)) - 1].replace("\t", " ")
        start = max(0, self.column - 121)
        return f"{text[start : start + 200].rstrip()}\n{' ' * (self.column - 1 - start)}^"


class Error(Exception):
    """Anything that dagkit refuses to do. It prints as `file:line:col: error: cause`."""

    def __init__(self, cause: str, position: Position | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.position = position
        self.steps: list[Any] = []  # the steps of the compilation up to the refusal

    def __str__(self) -> str:
        if self.position is None:
            return f"error: {self.cause}"
        return f"{self.position}: error: {self.cause}\n{self.position.excerpt()}"

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of a traceback through the compiler."""
        return str(self).split("\n")


class Unsupported(Error):
    """Valid IR that dagkit does not compile."""

    def __init__(self, feature: str, position: Position | None = None) -> None:
        super().__init__(f"unsupported: {feature}", position)

    def __str__(self) -> str:
        return f"{super().__str__()}\nnote: `dagkit view --llvm` shows real LLVM's DAGs for this input"


class Unavailable(Error):
    """This machine cannot run that code."""


class NoLLVM(Unavailable):
    """Real LLVM is needed, and llvmlite, which brings it, is not installed."""

    def __init__(self, cause: str = NO_LLVMLITE) -> None:
        super().__init__(cause)
