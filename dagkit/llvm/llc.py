"""Real LLVM in dagkit's place: llvmlite's without rules, and the toolchain's llc with C++ rules loaded."""

import re
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from dagkit.check.verdict import Verdict
from dagkit.errors import Error, Source
from dagkit.llvm.cpp import CppRule
from dagkit.llvm.dump import read_dump
from dagkit.llvm.firings import NEVER_FIRED, Firing, judge, read_firings
from dagkit.llvm.process import run_program
from dagkit.llvm.runner import TIMEOUT, Flags, cause_of_death, run_llvm
from dagkit.llvm.toolchain import find_toolchain
from dagkit.steps import Step

MAX_RECORDED = 200  # firings
MAX_PRINTED = 2000  # characters of what a rule prints
AS_LLVMLITE = ("-relocation-model=pic", "-asm-verbose=false", "-fast-isel=false", "-global-isel=false")
NOT_LOADED = re.compile(r"Error opening '.*': (?:\S+: )?(.*)")
IN_A_RULE = re.compile(r"dagkit: rule (\d+), ([^\0\n]*)")


class LlvmFailure(Error):
    """LLVM gave no assembly. `dump` has what it printed until then, and `steps` has that as steps."""

    def __init__(self, cause: str, dump: str = "") -> None:
        super().__init__(cause)
        self.dump = dump
        self.steps = read_dump(dump)


class LlcResult:
    """What `llc` gives: `asm`, `steps` and `notes`. With rules, the steps are their firings."""

    def __init__(self, source: Source, flags: Flags, rules: Sequence[CppRule]) -> None:
        if stranger := next((rule for rule in rules if not isinstance(rule, CppRule)), None):
            raise Error(f"real LLVM takes only rules from dagkit.cpp_rule, not {stranger!r}")
        rules = list({rule.source.text: rule for rule in rules}.values())  # a library is loaded only once
        self.source, self.flags = source, flags.completed(source.text)
        self.names = [Path(rule.source.name).name for rule in rules]
        self.firings: list[Firing] = []
        if rules:
            self.notes, self.dump = self.flags.notes(source.text), "This llc has no -debug-only.\n"
            self._run_with_rules([f"-load={rule.library()}" for rule in rules])
        else:
            self._run = run_llvm(source.text, flags)
            if not self._run.asm and self._run.message:
                raise LlvmFailure(self._run.message, self._run.dump)
            self.asm = self.asm_without_rules = self._run.asm
            self.notes, self.dump = [*self._run.notes, *filter(None, [self._run.message])], self._run.dump

    def __repr__(self) -> str:
        fired = f", {len(self.firings)} firing{'s' * (len(self.firings) != 1)}" if self.names else ""
        return "\n".join([f"<LLVM 22 for {self.flags.target}{fired}>", *self.notes])

    @cached_property
    def steps(self) -> list[Step]:
        return [step for firing in self.firings for step in firing.steps] if self.names else self._run.steps

    def check(self) -> Verdict:
        """Hand the DAGs before and after each firing to the prover."""
        return judge(self.firings, self.names, self.source.text)

    def _run_with_rules(self, loads: list[str]) -> None:
        try:
            self.asm_without_rules = self._llc([])[0]
        except Error as refusal:  # a rule may be the cure
            self.asm_without_rules = ""
            self.notes.append(f"Without the rules, {refusal.cause}")
        self.asm, printed, self.firings = self._llc(loads)
        if calls := [str(firing.call) for firing in self.firings[:MAX_RECORDED]]:
            self.asm, printed, self.firings = self._llc([*loads, f"-dagkit-record={','.join(calls)}"])
        fired = {firing.rule for firing in self.firings}
        idle = (name for rule, name in enumerate(self.names) if rule not in fired)
        self.notes += [f"{name} never fired. {NEVER_FIRED}." for name in idle]
        if len(self.firings) > MAX_RECORDED:
            self.notes.append(f"Only the first {MAX_RECORDED} of {len(self.firings)} firings are recorded.")
        if printed:
            self.notes.append(f"llc printed:\n{printed[:MAX_PRINTED].rstrip()}")

    def _llc(self, options: list[str]) -> tuple[str, str, list[Firing]]:
        """The assembly, whatever else llc or a rule printed, and the firings."""
        target, cpu, features, opt_level, others, _ = self.flags
        machine = [f"-mtriple={target}", f"-mcpu={cpu}", f"-mattr={features}", f"-O{opt_level}"]
        logged = [*options, "-dagkit-log=log"] if options else []
        command = [find_toolchain().program("llc"), *machine, *AS_LLVMLITE, *others, "-o", "asm", *logged]
        with tempfile.TemporaryDirectory() as folder:
            status, output, printed = run_program("LLVM", command, self.source.text, TIMEOUT, folder)
            if refusal := self.flags.refusal(printed):
                raise Error(refusal)
            if unloaded := NOT_LOADED.search(printed):  # llc would go on without the rule
                raise Error(f"llc could not load a rule: {unloaded[1]}")
            if status:
                rule = IN_A_RULE.search(printed)
                where = f" in {self.names[int(rule[1])]}, {rule[2]}" if rule else ""
                raise Error(f"LLVM stopped{where}: {cause_of_death(printed, status)}")
            asm, log = (Path(folder, name) for name in ("asm", "log"))
            firings = read_firings(log.read_text("utf-8", "replace") if log.exists() else "", self.names)
            return asm.read_text("utf-8", "replace"), output + printed, list(firings)
