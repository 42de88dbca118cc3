"""A simulator of one gfx900 wave: 64 lanes that share a program counter. It runs assembly text."""
