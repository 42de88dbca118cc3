"""One run of a wave, recorded instruction by instruction, beside what the interpreter expects."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby
from typing import Any, NamedTuple

from dagkit.check.reference import Outcome, Reference
from dagkit.check.stages import assembly_of
from dagkit.check.wording import value_text
from dagkit.ir.values import Function
from dagkit.ops import signed
from dagkit.run.arguments import GivenCase
from dagkit.run.executor import STEP_LIMIT, Endless, Fault, Lanes
from dagkit.run.interpreter import Interpreter, initial_memory
from dagkit.run.memory import garbage
from dagkit.run.nondet import refines
from dagkit.targets.amdgpu.simulator import WaveSimulator
from dagkit.targets.amdgpu.simulator.instructions import BRANCHES, uses_masks
from dagkit.targets.amdgpu.simulator.state import EXEC, GcnProgram, Instruction, Operand, Wave
from dagkit.targets.amdgpu.target import AMDGPU

MAX_STEPS = 3000  # that are recorded; the wave runs on
INTERPRETER_STEPS = 200_000  # for all lanes together
_BLOCK = re.compile(r"(?:([^\s;]+):|; (%bb\.\d+):)(?:\s*; (%.*\S))?")
_MASK_LOGIC = re.compile(r"s_(mov|cselect|not|and|or|xor|andn2|orn2|xnor)_b64")


@dataclass
class CodeBlock:
    name: str  # in the IR, if a comment gives that
    label: str
    instructions: list[Instruction] = field(default_factory=list)
    successors: list[int] = field(default_factory=list)


class Moment(NamedTuple):
    """The wave just after an instruction."""

    at: int  # the instruction's place in the function
    exec: int
    masks: dict[str, int | None]  # the lane masks that it wrote, and None for those that it overwrote
    register: str  # the register that it wrote, unless that is a mask
    values: list[str]  # that register, in each lane


def code_blocks(program: GcnProgram, text: str, start: int) -> list[CodeBlock]:
    """The basic blocks of the function whose first instruction is at `start`."""
    code = program.instructions[start : min(end for end in program.ends if end > start)]
    at_line, blocks = {instruction.position.line: instruction for instruction in code}, list[CodeBlock]()
    first = program.instructions[start - 1].position.line if start else 0
    for number, line in enumerate(text.split("\n")[first : code[-1].position.line], first + 1):
        if header := _BLOCK.match(line):
            if not any(block.instructions for block in blocks):
                blocks.clear()
            label = header[1] or header[2]
            blocks.append(CodeBlock(header[3] or label, label))
        if number in at_line:
            blocks[-1].instructions.append(at_line[number])
    numbers = {block.label: number for number, block in enumerate(blocks)}
    for number, block in enumerate(blocks):
        targets = [str(jump.operands[0].literal) for jump in block.instructions if jump.name in BRANCHES]
        block.successors = [numbers.get(target, 0) for target in targets]
        leaves = any(line.name in ("s_branch", "s_setpc_b64", "s_endpgm") for line in block.instructions)
        if not leaves and number + 1 < len(blocks):
            block.successors.append(number + 1)
    return blocks


class WaveHistory:
    """Runs a compilation's function with a row of `inputs` for each lane."""

    def __init__(self, compilation: Any, function: Function, inputs: Sequence[Sequence[Any]]) -> None:
        module, self.function, self.lanes = compilation.original, function, range(len(inputs))
        simulator = WaveSimulator(assembly_of(compilation), compilation.target.triple)
        simulator.watch = self._record
        self._start = simulator.find(function.name, simulator.program.labels)
        self.blocks = code_blocks(simulator.program, compilation.asm, self._start)
        self.code = [instruction for block in self.blocks for instruction in block.instructions]
        self.moments: list[Moment] = []
        self.length = self.last_exec = 0
        self._masks: dict[str, Operand] = {}  # the registers that now hold lane masks

        case = GivenCase(function, inputs, initial_memory(module, AMDGPU.memory_model)).case
        case.memory.answers_calls = True
        self._reference = Reference(Interpreter(module), function)
        self._outcome = self._reference.outcome(case, INTERPRETER_STEPS // len(inputs))
        self._memory = case.memory.copy()
        self.expected: Lanes = self._outcome.results if self._outcome else {}
        self.results: Lanes = {}
        self.fault: Fault | None = None
        limit = min(STEP_LIMIT, 50_000 + 200 * (self._outcome.steps if self._outcome else 0))
        try:
            self.results = simulator.run(function.name, case.lanes, self._memory, limit)
        except Fault as fault:
            self.fault = fault
        self.wrong = [
            lane
            for lane, pieces in self.results.items()
            if not all(map(refines, pieces, self.expected.get(lane, ())))
        ]
        self.verdict = self._judge(self._outcome)

    def _record(self, wave: Wave) -> None:
        self.length, self.last_exec, at = self.length + 1, wave.exec, wave.pc - self._start
        if len(self.moments) == MAX_STEPS or not 0 <= at < len(self.code):
            return
        instruction, masks, register, values = self.code[at], dict[str, int | None](), "", []
        for result in _results(instruction):
            name, is_mask = str(result.literal), self._is_mask(instruction, result)
            for other in [other for other, saved in self._masks.items() if _overlap(saved, result)]:
                masks[other] = None
                del self._masks[other]
            if is_mask:
                masks[name], self._masks[name] = wave.scalar(result), result
            elif result.size <= 2:
                register, values = name, [_lane_value(wave, result, lane) for lane in self.lanes]
        self.moments.append(Moment(at, wave.exec, masks, register, values))

    def _is_mask(self, instruction: Instruction, result: Operand) -> bool:
        if result.bank != "s" or result.size != 2:
            return False
        if _MASK_LOGIC.fullmatch(instruction.name):
            return all(
                operand.literal in (0, -1, "exec", *self._masks) for operand in instruction.operands[1:]
            )
        return instruction.name.startswith("v_") or "saveexec" in instruction.name

    def _judge(self, outcome: Outcome | None) -> str:
        """What is wrong, if anything is."""
        if isinstance(self.fault, Endless):
            return f"The wave does not end: it was stopped after {self.length:,} instructions."
        if self.fault:
            who = "The wave" if self.fault.lane is None else f"Lane {self.fault.lane}"
            return f"{who} fails at instruction {self.length + 1}: {self.fault.cause}."
        if outcome and len(self.expected) == len(self.lanes):
            found = self._reference.difference(outcome, self.results, self._memory, volatile=False)
            if found is None:
                self.wrong = []
            elif not self.wrong:
                self.wrong = [] if found.lane is None else [found.lane]
                return f"Wrong: {found.what} is {found.got}, and should be {found.expected}."
        return f"Wrong result in {lane_list(self.wrong)}." if self.wrong else ""

    def headline(self) -> str:
        compared = len(self.expected)
        right = f"{compared} of {len(self.lanes)} lanes" if compared < len(self.lanes) else "Every lane"
        sentences = [self.verdict or f"{right} did what the IR says."]
        if off := [lane for lane in self.results if not self.last_exec >> lane & 1]:
            sentences.append(f"At the end, exec is still off for {lane_list(off)}.")
        if unsure := [lane for lane in self.lanes if lane not in self.expected]:
            fault = self._reference.last_fault
            sentences.append(f"The IR gives no answer for {lane_list(unsure)}: {fault and fault.cause}")
        return " ".join(sentences)

    def text(self, results: Lanes, lane: int) -> str:
        """A lane's result. A float that is really an integer in disguise is shown by its bits."""
        if lane not in results:
            return "?"
        pieces = zip(results[lane], self._memory.layout.pieces(self.function.return_type))
        texts = (value_text(value, piece.type, self._memory, lane) for value, piece in pieces)
        return ", ".join(re.sub(r".*\((bits \d+)\)", r"\1", text) for text in texts) or "void"

    def spans(self, lane: int) -> list[tuple[int, int]]:
        """The start and length of each stretch of time in which a lane is on."""
        stretches = groupby(range(len(self.moments)), lambda step: self.moments[step].exec >> lane & 1)
        steps = (list(stretch) for is_on, stretch in stretches if is_on)
        return [(stretch[0], len(stretch)) for stretch in steps]

    def visits(self) -> list[tuple[int, int, int]]:
        """The start, length and block of each visit to a block."""
        firsts = accumulate((len(block.instructions) for block in self.blocks), initial=0)
        block_at = {first: number for number, first in enumerate(firsts)}  # an empty block gives way
        starts = [step for step, moment in enumerate(self.moments) if moment.at in block_at]
        ends = [*starts[1:], len(self.moments)]
        return [(start, end - start, block_at[self.moments[start].at]) for start, end in zip(starts, ends)]


def lane_list(lanes: Iterable[int]) -> str:
    """`lane 3`, or `lanes 0, 1, 4-9`."""
    runs = [[lane for _, lane in run] for _, run in groupby(enumerate(lanes), lambda pair: pair[1] - pair[0])]
    parts = (f"{run[0]}-{run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs)
    return ("lanes " if sum(map(len, runs)) > 1 else "lane ") + ", ".join(parts)


def _results(instruction: Instruction) -> list[Operand]:
    """The registers that an instruction names and writes, apart from exec."""
    count = 0 if re.search(r"store|ds_write|^s_cmp|setpc", instruction.name) else 1
    writes_mask, _ = uses_masks(instruction.name)
    written = instruction.operands[: count + writes_mask]
    return [operand for operand in written if operand.bank and operand[:2] != ("s", EXEC)]


def _overlap(a: Operand, b: Operand) -> bool:
    return a.bank == b.bank and a.number < b.number + b.size and b.number < a.number + a.size


def _lane_value(wave: Wave, register: Operand, lane: int) -> str:
    numbers = range(register.number, register.number + register.size)
    words = [
        wave.vectors[number][lane] if register.bank == "v" else wave.scalars[number] for number in numbers
    ]
    value = sum(word << 32 * at for at, word in enumerate(words))
    number = signed(value, 32 * register.size)
    return str(number) if abs(number) < 1_000_000 else "garbage" if value == garbage(32) else f"{value:#x}"
