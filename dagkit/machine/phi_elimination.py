"""Moved to `leave_ssa`."""

from dagkit.machine.leave_ssa import eliminate_phis as eliminate_phis
