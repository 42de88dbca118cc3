"""FileCheck, the tool that LLVM's tests use to look for lines in a compiler's output.

The `filecheck` library reads the patterns. Where each must match is decided here, as LLVM's own tool does.
"""

import difflib
import io
import re
import shlex
from argparse import ArgumentError, ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from filecheck.compiler import compile_uops
from filecheck.error import CheckError, ParseError
from filecheck.ops import CheckOp, CountOp, UOp
from filecheck.options import Options
from filecheck.parser import Parser

KINDS = ("", "-NEXT", "-SAME", "-EMPTY", "-NOT", "-DAG", "-LABEL", "-COUNT-2")
LINES_DOWN = {"SAME": 0, "NEXT": 1, "EMPTY": 1}  # from the previous match
SWITCHES = ("match-full-lines", "strict-whitespace", "ignore-case", "enable-var-scope", "allow-empty")
IMPLICIT = "--implicit-check-not"  # serves as the prefix of the lines that this flag adds
# `[[NAME:regex]]`. The regex consists of escapes, sets such as `[0-9]`, and other characters.
DEFINITION = re.compile(r"\[\[\$?\w+:(?:\\.|\[(?:\[:\w+:]|[^][])*]|[^][\\])*]]")
Span = tuple[int, int]


@dataclass(frozen=True, repr=False)
class Checked:
    passed: bool
    report: str

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return "FileCheck passes" if self.passed else f"FileCheck fails\n{self.report}"


class _Failure(Exception):
    """Its arguments are the lines of the report."""


def filecheck(test: str, output: str, run: int | None = None) -> Checked:
    """Whether the output has what the test's CHECK lines ask for, and if not, where it fails.

    The flags come from the test's RUN line. If those of several differ, `run` chooses one, counting from 1.
    """
    try:
        commands = re.findall(r"RUN:(.*\bFileCheck\b.*)", re.sub(r"\\\s*\n.*?RUN:", " ", test))
        runs = [_flags(command) for command in commands or ["FileCheck"]]
        if run not in range(1, len(runs) + 1) and (run or any(other != runs[0] for other in runs)):
            raise _Failure(f"Say which RUN line's flags to use, from `run=1` to `run={len(runs)}`.")
        _refuse_misspellings(test, [prefix for flags in runs for prefix in flags.prefixes])
        _Matcher(runs[(run or 1) - 1], output).match(test)
    except _Failure as failure:
        return Checked(False, "\n".join(failure.args))
    except ParseError as error:
        return Checked(False, f"Line {error.line_no} of the test: {error.message}")
    except (ArgumentError, ValueError) as error:
        return Checked(False, f"The test cannot be read: {error}")
    return Checked(True, "")


def _flags(command: str) -> Namespace:
    parser = ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name in (*SWITCHES, "allow-unused-prefixes", "v", "vv"):
        parser.add_argument(f"--{name}", action="store_true")
    for name in ("check-prefixes", "implicit-check-not", "D", "dump-input"):
        parser.add_argument(f"--{name}", action="append", default=[])
    before, _, after = command.partition("FileCheck")
    after = re.sub(r"check-prefix\b", "check-prefixes", re.sub(r" --?D=?", " --D=", after))
    words = [re.sub("^-+", "--", word) for word in shlex.split(after)]  # LLVM takes one dash or two
    flags, others = parser.parse_known_args(words)
    if unknown := [word for word in others if word != "%s"] + re.findall(r"\b(not)\s+$", before):
        raise _Failure(f"The RUN line has `{unknown[0]}`, which this FileCheck does not support.")
    flags.prefixes = ",".join(flags.check_prefixes or ["CHECK"]).split(",")
    return flags


def _refuse_misspellings(test: str, prefixes: Sequence[str]) -> None:
    """LLVM takes a misspelt directive for a comment, and then the test passes whatever it says."""
    directives = [prefix + kind for prefix in (*prefixes, "CHECK") for kind in KINDS]
    for number, line in enumerate(test.split("\n"), 1):
        if start := re.search(r"(?:^(?=\s*[A-Z])|[;#]|//)\s*([\w-]+)(?:\{LITERAL})?(:?)", line):
            word, colon = re.sub(r"COUNT-\d+", "COUNT-2", start[1]), start[2]
            is_prose = not colon and word.isalpha() and not word.isupper()
            likeness = 0 if word.partition("-")[0] in prefixes else 0.8
            meant = difflib.get_close_matches(word.upper(), directives, cutoff=likeness)
            if meant and not is_prose and not (colon and word in directives):
                fault = f"Line {number} of the test is not a directive, so FileCheck would skip it:"
                raise _Failure(fault, f"    {line}", f"Did you mean `{meant[0]}:`, with its colon?")


class _Parser(Parser):
    r"""The library miscounts the brackets of `[[REG:s\[[0-9]+\]]]`, so it is given `\]` as `\x5d`."""

    def parse_args(self, arg: str, line: str) -> list[UOp]:
        def without_escaped_brackets(definition: re.Match[str]) -> str:
            return re.sub(r"\\([][\\])", lambda escape: rf"\x{ord(escape[1]):x}", definition[0])

        return super().parse_args(DEFINITION.sub(without_escaped_brackets, arg), line)


class _Matcher:
    """In LLVM: FileCheck::checkInput."""

    def __init__(self, flags: Namespace, output: str) -> None:
        self.flags = flags
        self.output = self._tidy(output)
        self.options = Options("", strict_whitespace=flags.strict_whitespace)
        self.variables: dict[str, str | int] = dict(setting.partition("=")[::2] for setting in flags.D)
        implicit = "".join(f"{IMPLICIT}-NOT:{text}\n" for text in flags.implicit_check_not)
        self.everywhere = self._read(implicit, [IMPLICIT])

    def _tidy(self, text: str) -> str:
        text = text.replace("\r\n", "\n")
        return text if self.flags.strict_whitespace else re.sub("[ \t]+", " ", text)

    def _read(self, text: str, prefixes: Sequence[str]) -> list[CheckOp]:
        prefix = "|".join(map(re.escape, prefixes))
        kind = r"(-(DAG|COUNT-\d+|NOT|EMPTY|NEXT|SAME|LABEL))?(\{LITERAL})?:"
        directive = re.compile(rf"(^|[^\w-])({prefix}){kind}(.*)")
        comment = re.compile(rf"^((?!({prefix}){kind}).)*(?<![\w-])(COM|RUN):")
        options = replace(self.options, match_full_lines=self.flags.match_full_lines)
        return list(_Parser(options, io.StringIO(self._tidy(text)), directive, comment))

    def match(self, test: str) -> None:
        """The labels go first, and cut the output into regions. Each other line must match in its own."""
        checks = self._read(test, self.flags.prefixes)
        unused = set(self.flags.prefixes) - {check.prefix for check in checks}
        if not checks or (unused and not self.flags.allow_unused_prefixes):
            raise _Failure(f"The test has no line with `{min(unused)}:`.")
        if not self.output and not self.flags.allow_empty:
            raise _Failure("The output is empty.")
        first = next((check for check in checks if check.name not in ("NOT", "DAG")), None)
        if first and first.name in LINES_DOWN:
            raise self._failure(first, "needs a plain CHECK before it", 0)
        start, region = 0, []
        for check in checks:
            region.append(check)
            if check.name == "LABEL":
                if re.search(r"\[\[.*]]", check.arg) and not check.is_literal:
                    raise self._failure(check, "is a label, and so may have no variable", start)
                _, end = self._find(check, start, len(self.output))
                self._match_region(region, start, end)
                start, region = end, []
        self._match_region(region, start, len(self.output), is_last=True)

    def _match_region(self, checks: Sequence[CheckOp], at: int, end: int, is_last: bool = False) -> None:
        forbidden = list(self.everywhere)
        for _, members in groupby(checks, lambda check: check.name == "DAG" or check.source_line):
            check, *others = members  # only CHECK-DAGs come in groups
            if check.name == "NOT":
                forbidden.append(check)
                continue
            first, last = self._find_all([check, *others], at, end)
            if check.name in LINES_DOWN and self.output.count("\n", at, first) != LINES_DOWN[check.name]:
                raise self._failure(check, "matches too far from the match before it, or too near", first)
            self._forbid(forbidden, at, first)
            at, forbidden = last, [] if check.name == "DAG" else list(self.everywhere)
        self._forbid(forbidden if is_last else [], at, end)
        if self.flags.enable_var_scope:
            self.variables = {name: text for name, text in self.variables.items() if name.startswith("$")}

    def _find_all(self, checks: Sequence[CheckOp], start: int, end: int) -> Span:
        """From the first match to the last. A group matches in any order, but no two in one place."""
        spans: list[Span] = []
        for check in checks:
            span = self._find(check, start, end)
            for taken in sorted(spans):
                if span[0] < taken[1] and taken[0] < span[1]:
                    span = self._find(check, taken[1], end)
            spans.append(span)
            for _ in range(check.count - 1 if isinstance(check, CountOp) else 0):
                spans.append(self._find(check, spans[-1][1], end))
        return min(spans)[0], max(spans)[1]

    def _find(self, check: CheckOp, start: int, end: int) -> Span:
        if span := self._search(check, start, end):
            return span
        raise self._failure(check, "is not found from here on", start)

    def _forbid(self, checks: Sequence[CheckOp], start: int, end: int) -> None:
        for check in checks:
            if span := self._search(check, start, end):
                raise self._failure(check, "forbids what is here", span[0])

    def _search(self, check: CheckOp, start: int, end: int) -> Span | None:
        options = replace(self.options, match_full_lines=self.flags.match_full_lines and check.name != "NOT")
        try:
            pattern, captures = compile_uops(replace(check, name="CHECK"), self.variables, options)
        except (CheckError, NotImplementedError) as error:
            cause = error.message if isinstance(error, CheckError) else error
            raise self._failure(check, f"cannot be used ({cause})", start) from None
        regex = "(?<=\n)$" if check.name == "EMPTY" else pattern.pattern
        flags = re.MULTILINE | re.IGNORECASE * self.flags.ignore_case
        found = re.search(regex, self.output[start:end], flags)
        if found is None:
            return None
        self.variables |= {name: convert(found[group]) for name, (group, convert) in captures.items() if name}
        return start + found.start(), start + found.end()

    def _failure(self, check: CheckOp, fault: str, at: int) -> _Failure:
        number = self.output.count("\n", 0, at)
        line = self.output.split("\n")[number].strip()
        who = IMPLICIT if check.prefix == IMPLICIT else f"Line {check.source_line} of the test"
        return _Failure(f"{who}, `{check.arg}`, {fault}.", f"Line {number + 1} of the output: {line}")
