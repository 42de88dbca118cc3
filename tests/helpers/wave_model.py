"""A small model of a wave that runs integer IR directly, to judge the control-flow passes by.

It keeps what the hardware would. A divergent value has a register for each lane, written while the lane
is on. Any other value has one register for the whole wave, so calling a value uniform by mistake gives
wrong results. A phi is a copy at the end of each predecessor. A single lane runs any IR as it stands.
"""

from dagkit import ops
from dagkit.ir.values import Constant, Undef
from dagkit.targets.amdgpu.attributes import control_intrinsic

GARBAGE = 0x5EADBEEF


def run_alone(function, inputs):
    """Each lane's result and stores, when it is the only one."""
    return [Wave(function, [arguments], set()).run()[0] for arguments in inputs]


class Wave:
    def __init__(self, function, inputs, divergent):
        self.function, self.divergent, self.size = function, divergent, len(inputs)
        self.exec = frozenset(range(self.size))
        self.registers = {}
        self.stores = [[] for _ in inputs]
        self.memory = [{} for _ in inputs]
        for argument, values in zip(function.arguments, zip(*inputs)):
            self.write(argument, argument, values.__getitem__)

    def read(self, value, lane):
        if isinstance(value, Constant):
            return value.bits
        return self.registers.get(value, {}).get(lane, GARBAGE & ops.mask(getattr(value.type, "bits", 32)))

    def write(self, register, value, compute):
        if value in self.divergent:
            self.registers.setdefault(register, {}).update({lane: compute(lane) for lane in self.exec})
        else:
            self.registers[register] = dict.fromkeys(range(self.size), compute(min(self.exec)))

    def run(self, limit=100_000):
        block, everyone = self.function.blocks[0], self.exec
        for _ in range(limit):
            *body, end = block.instructions
            control = [each for each in body if control_intrinsic(each) in ("if", "else", "loop")]
            for call in body:  # these two change exec at the top of their block
                if control_intrinsic(call) in ("end.cf", "else"):
                    self.before, self.exec = self.exec, self.exec | self.mask(call.arguments[0])
            for instruction in body:
                self.execute(instruction)
            if end.opcode == "ret":
                assert self.exec == everyone, "some lanes are still off"
                results = [self.read(end.operands[0], lane) if end.operands else None for lane in everyone]
                return list(zip(results, self.stores))
            for target in end.blocks:
                for phi in target.phis:
                    value = phi.operands[phi.blocks.index(block)]
                    if not isinstance(value, Undef):
                        self.write(("input", phi), phi, lambda lane, value=value: self.read(value, lane))
            block = self.masked_branch(control[0], end) if control else self.plain_branch(end)
        raise AssertionError("the wave never ends")

    def mask(self, value):
        return self.read(value, 0) or frozenset()

    def lanes_where(self, condition):
        return frozenset(lane for lane in self.exec if self.read(condition, lane))

    def set_mask(self, value, lanes):
        assert value not in self.divergent
        self.registers[value] = dict.fromkeys(range(self.size), lanes)

    def masked_branch(self, call, end):
        if control_intrinsic(call) == "loop":
            self.exec -= self.mask(call.arguments[0])
            return end.blocks[1 if self.exec else 0]
        self.exec -= self.waiting
        return end.blocks[0 if self.exec else 1]

    def plain_branch(self, end):
        if not end.operands:
            return end.blocks[0]
        (value,) = {self.read(end.operands[0], lane) for lane in self.exec}  # the lanes must agree
        if end.opcode == "br":
            return end.blocks[0 if value else 1]
        return {case.bits: target for case, target in zip(end.operands[1:], end.blocks[1:])}.get(
            value, end.blocks[0]
        )

    def execute(self, instruction):
        name, operands = control_intrinsic(instruction) or instruction.opcode, instruction.operands
        if name == "phi":
            self.registers[instruction] = dict(self.registers.get(("input", instruction), {}))
        elif name in ("if", "else"):
            self.waiting = self.exec - self.lanes_where(operands[0]) if name == "if" else self.before
        elif name == "extractvalue":
            if instruction.indices == (1,):
                self.set_mask(instruction, self.waiting)
        elif name == "break":
            self.set_mask(instruction, self.exec | self.mask(operands[0]))
        elif name == "if.break":
            self.set_mask(instruction, self.lanes_where(operands[0]) | self.mask(operands[1]))
        elif name == "else.break":
            self.set_mask(instruction, self.mask(operands[0]) | self.mask(operands[1]))
        elif name == "store":
            for lane in self.exec:
                self.memory[lane][self.read(operands[1], lane)] = self.read(operands[0], lane)
                self.stores[lane].append(self.read(operands[0], lane))
        elif name not in ("loop", "end.cf"):
            self.write(instruction, instruction, lambda lane: self.compute(instruction, lane))

    def compute(self, instruction, lane):
        opcode = instruction.intrinsic or instruction.opcode
        operands = instruction.arguments if instruction.intrinsic else instruction.operands
        values = [self.read(operand, lane) for operand in operands]
        if opcode == "amdgcn.workitem.id.x":
            return lane
        if opcode == "alloca":
            return instruction
        if opcode == "load":
            return self.memory[lane].get(values[0], 0)
        if opcode in ("addrspacecast", "bitcast", "freeze"):
            return values[0]
        if opcode == "select":
            return values[1 if values[0] else 2]
        bits = operands[0].type.bits
        if opcode == "icmp":
            return int(ops.compare(ops.condition_code(instruction.predicate), *values, bits))
        result = ops.compute(instruction.op.name, values, bits, instruction.type.bits)
        return result or 0
