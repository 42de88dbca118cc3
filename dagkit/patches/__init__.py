"""The five patches, a module each: what was wrong, the code before, the code after, and the switch between.

A switch maps each of its values to a mechanism. The compiler finds the chosen one in `options`, under the
switch's name, so nothing outside this folder asks whether a patch is on.
"""
