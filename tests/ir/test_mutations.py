"""Valid files with a token or two changed: reading and compiling them raises only our own errors.

Set DAGKIT_SEEDS to try more. Each seed is MUTANTS files.
"""

import random
import re

import pytest
from judges import DATA, ROOT, seeds
from random_ir import random_function

import dagkit
from dagkit.ir.parser import parse
from dagkit.ir.printer import print_module
from dagkit.ir.source import read

MUTANTS = 100
ODD_TOKENS = [
    *("void", "i1", "i33", "float", "ptr", "{}", "<2 x i1>", "<1 x ptr>", "[0 x i8]", "ptr addrspace(7)"),
    *(
        "-1",
        "0",
        "9" * 30,
        "1.5",
        "undef",
        "poison",
        "null",
        "zeroinitializer",
        '"',
        "*",
        "()",
        "²",
        "%0",
        "@f",
    ),
]


def samples():
    """Each short function of clang's files with the globals that it may need, and each example."""
    for path in sorted((DATA / "c").glob("*.ll")):
        text = path.read_text("utf-8")
        head = "\n".join(re.findall(r"^(?:[@%]|target|declare|attributes).*", text, re.MULTILINE))
        yield from (f"{head}\n{each}" for each in re.findall(r"(?s)define.*?\n}", text) if len(each) < 3000)
    yield from (DATA / "supported.ll").read_text("utf-8").replace("STACK", "addrspace(0)").split("\n;")[1:]
    yield from (path.read_text("utf-8") for path in sorted((ROOT / "dagkit" / "examples").glob("*.ll")))


SAMPLES = [each for each in samples() if len(each) < 8000]


def mutate(text, rng):
    tokens = re.findall(r"[%@!#]?[\w.]+\s*|.\s*", re.sub(r";.*", "", text))
    for _ in range(rng.randint(1, 2)):
        at = rng.randrange(len(tokens))
        alike = rng.choice([each for each in tokens if each[:1] == tokens[at][:1]])
        choices = ["", rng.choice(tokens), alike, alike, f"{rng.choice(ODD_TOKENS)} ", tokens[at] * 2]
        tokens[at] = rng.choice(choices)
    if rng.random() < 0.1:  # the same change everywhere is more likely to be valid
        old, new = rng.choice(tokens).strip(), rng.choice(ODD_TOKENS)
        tokens = [f"{new} " if each.strip() == old else each for each in tokens]
    return "".join(tokens[: rng.randrange(len(tokens))] if rng.random() < 0.05 else tokens)


@pytest.mark.parametrize("seed", seeds(3))
def test_mutated_files_raise_only_our_errors(seed):
    rng, accepted = random.Random(seed), 0
    for _ in range(MUTANTS):
        text = mutate(rng.choice(SAMPLES) if rng.random() < 0.7 else random_function(rng.random(), 2), rng)
        try:
            printed = print_module(parse(read(text)))
        except dagkit.Error as error:
            assert error.position and "^" in str(error), text
            continue
        assert print_module(parse(read(printed))) == printed, text
        accepted += 1
        try:
            dagkit.compile(text, rng.choice(["nvptx", "amdgpu", "x86"]))
        except dagkit.Error as error:
            assert error.position, text
    assert 0 < accepted < MUTANTS
