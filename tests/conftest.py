"""Fixtures that any test may ask for."""

from browser import browser, lab, page  # noqa: F401
