"""Moved to `dagkit.ops`."""

from dagkit.ops import *  # noqa: F403
