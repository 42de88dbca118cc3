"""A simulator for PTX text."""
