"""What the executors that run one lane after another share: the call stack and the count of steps."""

from collections.abc import Generator

from dagkit.ir.types import Type
from dagkit.ir.values import Function, Module
from dagkit.run.calls import Pieces, by_value_space
from dagkit.run.executor import STEP_LIMIT, Endless, Fault, Lanes, StackOverflow
from dagkit.run.memory import GARBAGE, STACK_SIZE, Memory
from dagkit.run.outside import call_outside

CALL_DEPTH_LIMIT = 10_000
RUNAWAY_DEPTH = 200  # a run that uses up its steps in calls this deep is recursing, not looping
ACCESS_COST = 2  # the further steps that a load or a store counts as

# A running function. It yields each call that it makes, is sent that call's results, and returns its own.
Activation = Generator[tuple[Function, Pieces], Pieces, Pieces]


def _too_deep(depth: int) -> StackOverflow:
    return StackOverflow(f"calls are nested {depth:,} deep: is there an endless recursion?")


class SequentialExecutor:
    """Runs one lane after another. A subclass says how to `activate` a function."""

    sees_volatile = True
    memory: Memory

    def __init__(self, module: Module) -> None:
        self.module, self.layout = module, module.layout
        self.lane = self.steps = self.limit = 0

    def activate(self, function: Function, arguments: Pieces) -> Activation:
        raise NotImplementedError

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        self.memory, self.limit = memory, limit
        results = {}
        for self.lane, arguments in lanes.items():
            self.steps = 0
            try:
                results[self.lane] = self._call(self.module.functions[function], arguments)
            except Fault as fault:
                fault.lane = self.lane
                fault.position = fault.position or self.module.functions[function].position
                raise
        return results

    def _call(self, function: Function, arguments: Pieces) -> Pieces:
        stack = [self._in_frame(function, arguments)]
        results: Pieces | None = None
        while stack:
            try:
                function, arguments = next(stack[-1]) if results is None else stack[-1].send(results)
            except StopIteration as stop:
                results = stop.value
                stack.pop()
                continue
            except Endless:
                if len(stack) < RUNAWAY_DEPTH or self.limit < STEP_LIMIT:
                    raise
                raise _too_deep(len(stack)) from None
            if len(stack) == CALL_DEPTH_LIMIT:
                raise _too_deep(len(stack))
            stack.append(self._in_frame(function, arguments))
            results = None
        return results or []

    def _in_frame(self, function: Function, arguments: Pieces) -> Activation:
        self.spend(4)
        if not function.blocks:
            return call_outside(self.module, function, arguments, self.memory, self.lane)
        top = self.memory.top(self.lane)
        results = yield from self.activate(function, arguments)
        self.memory.pop_to(top, self.lane)
        return results

    def spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > self.limit:
            raise Endless(self.limit)

    def load(self, space: int, pointer: int, size: int, align: int = 1, volatile: bool = False) -> int:
        self.spend(ACCESS_COST)
        return self.memory.load(space, pointer, size, self.lane, align, volatile)

    def store(
        self, space: int, pointer: int, size: int, value: int, align: int = 1, volatile: bool = False
    ) -> None:
        self.spend(ACCESS_COST)
        self.memory.store(space, pointer, size, value, self.lane, align, volatile)

    def stack_save(self, space: int) -> int:
        return self.memory.cast(self.memory.top(self.lane), self.memory.model.private, space)

    def stack_restore(self, space: int, pointer: int) -> None:
        self.memory.pop_to(self.memory.cast(pointer, space, self.memory.model.private), self.lane)

    def function_at(self, address: int) -> Function:
        for name, function in self.module.functions.items():
            if self.memory.globals.get(name) == address:
                return function
        raise Fault(f"a call goes to {address:#x}, where there is no function")

    def push(self, size: int, align: int, space: int, undefined: bool = False) -> int:
        """A pointer in `space` to a temporary object: on the stack, if that space can see it."""
        memory = self.memory
        self.spend(min(size, STACK_SIZE) // 1024)
        if space and memory.base(space) != memory.base(memory.model.private):
            pointer = memory.allocate("an argument", space, size, align, self.lane)
            region = memory.holder(memory.address(space, pointer, self.lane), 0)
            region.data[:], region.on_stack = GARBAGE * size, True
            return pointer
        return memory.cast(memory.push(size, align, self.lane, undefined), memory.model.private, space)

    def copy_by_value(self, argument: Type, pointer: int, space: int, to: int, size: int) -> None:
        """Copy what a `byval` argument of this type points at, to a pointer in `space`."""
        source = self.memory.address(by_value_space(argument, self.memory), pointer, self.lane)
        self.memory.move(self.memory.address(space, to, self.lane), source, size)
