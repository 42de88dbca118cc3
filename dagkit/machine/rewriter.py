"""Moved to `allocator`."""

from dagkit.machine.allocator import RegisterFile as RegisterFile
