"""Runs x86-64 code on this machine's CPU, in a child process.

The child maps the model's memory at the model's addresses, shared with us, so pointers mean the same on both
sides. It is a coroutine: it saves its registers there, waits for us, loads them again and does `ret`.
"""

import mmap
import os
import platform
import shutil
import signal
import struct
import subprocess
import tempfile
import weakref
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE, Popen
from typing import Any

from dagkit.dag.convention import Location, as_called
from dagkit.errors import Error
from dagkit.ir.values import Function
from dagkit.run.calls import Pieces, argument_bits, gather, piece_bits, scatter
from dagkit.run.executor import STEP_LIMIT, Assembly, Endless, Fault, Lanes, StackOverflow, Unavailable
from dagkit.run.interpreter import initial_memory
from dagkit.run.memory import FIRST_OBJECT, GAP, GARBAGE, STACK_SIZE, Memory
from dagkit.run.outside import call_outside
from dagkit.run.regions import Region
from dagkit.targets.cpu import CPU
from dagkit.targets.x86 import driver
from dagkit.targets.x86.convention import xmm_count
from dagkit.targets.x86.driver import HIGH, MAPPED, REGISTERS, RETURNED, TIMER, slot

SECONDS_AT_STEP_LIMIT = 3
CALLEE_SAVED = ("rbx", "rbp", "r12", "r13", "r14", "r15")
FENCE = GARBAGE * GAP


class NativeExecutor:
    sees_volatile = False

    def __init__(self, assembly: Assembly, target: CPU) -> None:
        if (platform.system(), platform.machine()) != ("Linux", "x86_64") or not shutil.which("cc"):
            raise Unavailable("running x86-64 code needs x86-64 Linux and a C compiler named `cc`")
        self.module, self.convention, self.calls = assembly.module, target.convention, assembly.calls
        self._cleanup = ExitStack()
        weakref.finalize(self, self._cleanup.close)
        self._folder = Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="dagkit-")))
        self._file = os.open(self._folder / "memory", os.O_RDWR | os.O_CREAT)
        self._cleanup.callback(os.close, self._file)
        os.ftruncate(self._file, len(MAPPED) + len(HIGH))
        self._low, self._high = self._map(MAPPED, 0), self._map(HIGH, len(MAPPED))
        addresses = initial_memory(self.module, target.memory_model).globals
        self._link(*driver.with_driver(assembly, addresses, self._file))
        self._child = self._start()
        self._first_values = {
            name: self._read(addresses[name], self.module.layout.size(variable.value_type))
            for name, variable in self.module.variables.items()
            if variable.initializer is not None
        }
        self._arguments = 0  # the address of the first argument on the stack

    def _map(self, addresses: range, offset: int) -> Region:
        shared: Any = self._cleanup.enter_context(mmap.mmap(self._file, len(addresses), offset=offset))
        return Region("the child's memory", addresses.start, shared)

    def _link(self, text: str, flags: list[str]) -> None:
        (self._folder / "program.s").write_text(text, encoding="utf-8")
        command = ["cc", "program.s", "-o", "program", *flags]
        done = subprocess.run(command, cwd=self._folder, capture_output=True, text=True, errors="replace")
        if done.returncode:
            raise Error(f"cc could not assemble and link the code:\n{done.stderr[:2000].strip()}")

    def _start(self) -> Popen[bytes]:
        folder = self._folder  # where a core dump does no harm
        try:
            child = Popen(["./program"], 0, stdin=PIPE, stdout=PIPE, cwd=folder, pass_fds=[self._file])
        except OSError as error:
            raise Unavailable(f"this machine does not run programs in {folder}: {error}") from error
        self._cleanup.enter_context(child)
        self._cleanup.callback(child.kill)
        if not (child.stdout and child.stdout.read(1)):
            raise Unavailable("the linked program does not start on this machine")
        return child

    def run(self, function: str, lanes: Lanes, memory: Memory, limit: int = STEP_LIMIT) -> Lanes:
        if self._child.poll() is not None:
            self._child = self._start()
        for name, data in self._first_values.items():
            memory.initialize(name, data)
        for region in memory.regions:
            self._write(region.start, region.data + FENCE)
        callee = self.module.functions[function]
        results = {lane: self._call(callee, given, memory, lane, limit) for lane, given in lanes.items()}
        for region in memory.regions:
            data = self._read(region.start, len(region.data) + GAP)
            if not data.endswith(FENCE) or not (region.writable or data.startswith(region.data)):
                raise Fault(f"a store goes {'past the end of' if region.writable else 'into'} {region.name}")
            region.data[:] = data[:-GAP]
        return results

    def _call(self, function: Function, arguments: Pieces, memory: Memory, lane: int, limit: int) -> Pieces:
        convention = self.convention(function)
        self._arguments = top = FIRST_OBJECT - convention.stack_bytes - 4096 & -4096
        self._write(top - 8192, GARBAGE * 12288)
        self._write(REGISTERS, GARBAGE * (TIMER - REGISTERS))
        for index, name in enumerate(CALLEE_SAVED):
            self._write(slot(name), bytes([index]))
        scatter(self, convention.arguments, arguments, argument_bits(self.module, function))
        self._write(top - 16, struct.pack("<QQ", memory.globals[function.name], RETURNED))
        self._write(slot("rsp"), struct.pack("<Q", top - 16))
        expected = {"rsp": top, **{name: self._word(slot(name)) for name in CALLEE_SAVED}}
        names = {address: name for name, address in memory.globals.items()}
        for _ in range(limit // 20 + 1):
            if (reason := self._resume(limit)) == RETURNED:
                break
            self._answer(self.module.functions[names[reason]], memory, lane)
        else:
            raise Endless(limit)
        if changed := [name for name, value in expected.items() if self._word(slot(name)) != value]:
            raise Fault(f"the function returns with %{changed[0]} changed")
        return gather(self, convention.results, piece_bits(self.module, function.return_type))

    def _answer(self, callee: Function, memory: Memory, lane: int) -> None:
        """Play the part of a function that has no body, and spoil every register that it may."""
        if callee.is_vararg and self.calls:
            callee = as_called(callee, self.calls[self._word(driver.LAST_CALL)])
        convention, self._arguments = self.convention(callee), self._word(slot("rsp")) + 8
        if self._arguments % 16:
            raise Fault(f"the stack is not aligned at the call of @{callee.name}")
        if callee.is_vararg and not xmm_count(convention) <= self._word(slot("al"), 1) <= 8:
            raise Fault(f"%al does not say how many xmm registers the call of @{callee.name} uses")
        arguments = gather(self, convention.arguments, argument_bits(self.module, callee))
        results = call_outside(self.module, callee, arguments, memory, lane, self._find)
        kept = {name: self._read(slot(name), 8) for name in ("rsp", *CALLEE_SAVED)}
        self._write(REGISTERS, GARBAGE * (TIMER - REGISTERS))
        for name, data in kept.items():
            self._write(slot(name), data)
        scatter(self, convention.results, results, piece_bits(self.module, callee.return_type))

    def _resume(self, limit: int) -> int:
        """Let the child run until it returns or calls out. Gives the address that it came to."""
        microseconds = 20_000 + SECONDS_AT_STEP_LIMIT * 1_000_000 * limit // STEP_LIMIT
        self._write(TIMER, struct.pack("<4Q", 0, 0, *divmod(microseconds, 1_000_000)))
        assert self._child.stdin and self._child.stdout
        try:
            self._child.stdin.write(b".")
            if self._child.stdout.read(1):
                return self._word(slot("r11"))
        except KeyboardInterrupt:
            self._child.kill()
            raise
        if (status := -self._child.wait()) == signal.SIGVTALRM:
            raise Endless(limit, f"{microseconds / 1e6:.2g} s")
        if status == signal.SIGSEGV and self._word(driver.CRASH) < MAPPED.start + 8:
            raise StackOverflow(f"the stack has grown past {STACK_SIZE >> 20} MB")
        raise Fault(f"the CPU stops the program: {signal.strsignal(status) if status > 0 else 'it exits'}")

    def get(self, where: Location) -> int:
        return self._address(where) if where.byval else self._word(self._address(where), where.type.size)

    def put(self, where: Location, value: int) -> None:
        data = self._read(value, where.byval) if where.byval else value.to_bytes(where.type.size, "little")
        self._write(self._address(where), data)

    def _address(self, where: Location) -> int:
        return slot(where.register.name) if where.register else self._arguments + where.offset

    def _word(self, address: int, size: int = 8) -> int:
        return int.from_bytes(self._read(address, size), "little")

    def _find(self, address: int, size: int) -> Region:
        for addresses, region in ((MAPPED, self._low), (HIGH, self._high)):
            if addresses.start <= address <= addresses.stop - size:
                return region
        raise Fault(f"{address:#x} is outside every object")

    def _read(self, address: int, size: int) -> bytes:
        region = self._find(address, size)
        return bytes(region.data[address - region.start : address - region.start + size])

    def _write(self, address: int, data: bytes | bytearray) -> None:
        region = self._find(address, len(data))
        region.data[address - region.start : address - region.start + len(data)] = data
