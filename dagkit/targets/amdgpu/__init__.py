"""AMDGPU: gfx900, on which a wave of 64 lanes shares one program counter."""
