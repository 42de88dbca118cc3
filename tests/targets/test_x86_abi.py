"""Our code and cc's call each other through seeded random signatures, linked by plain cc."""

import random

import pytest
from judges import judge, run, seeds

import dagkit

SEEDS = seeds(24)
SCALARS = ["_Bool", "signed char", "unsigned short", "int", "long", "float", "double"]
DECLARATIONS = """
typedef struct { char a; short b; } tiny;
typedef struct { float a, b, c; } floats;
typedef struct { double a; int b; } mixed;
typedef struct { long a, b; } pair;
typedef struct { long a; char b; double c; } large;
typedef int ints __attribute__((vector_size(16)));
typedef struct { ints a; char b; } aligned;
"""
FIELDS = {
    **{name: [""] for name in SCALARS},
    **{name: [".a", ".b"] for name in ("tiny", "mixed", "pair")},
    **{name: [".a", ".b", ".c"] for name in ("floats", "large")},
    "ints": ["[0]", "[1]", "[2]", "[3]"],
    "aligned": [".a[0]", ".a[3]", ".b"],
}


def random_call(seed):
    """The C of a function that hashes its arguments into its result, and of one that calls it."""
    rng = random.Random(seed)
    result, *types = rng.choices([*FIELDS], k=rng.randint(1, 20))
    fields = [f"x{index}{field}" for index, type in enumerate(types) for field in FIELDS[type]]
    parameters = ", ".join(f"{type} x{index}" for index, type in enumerate(types))
    head = f"{result} callee{seed}({parameters or 'void'})"
    callee = f"{head} {{ unsigned h = 1; {result} r;"
    callee += "".join(f"h = h * 31 + (int){field};" for field in fields)
    callee += (
        "".join(f"r{field} = (int)((h *= 3) % 200) - 100;" for field in FIELDS[result]) + "return r; }\n"
    )
    caller = f"{head}; unsigned caller{seed}(int n) {{ unsigned h = n;"
    caller += "".join(f"{type} x{index};" for index, type in enumerate(types))
    caller += "".join(f"{field} = n + {rng.randint(-99, 99)};" for field in fields)
    caller += f"{result} r = callee{seed}({', '.join(f'x{index}' for index in range(len(types)))});"
    caller += "".join(f"h = h * 31 + (int)r{field};" for field in FIELDS[result]) + "return h; }\n"
    return callee, caller


def ours(c, path, *flags):
    ir = run(
        judge("clang"), "--target=x86_64-linux-gnu", *flags, "-S", "-emit-llvm", "-xc", "-", "-o-", stdin=c
    )
    path.write_text(dagkit.compile(ir).asm)
    return path


def theirs(c, path):
    path.write_text(c)
    return path


def output(folder, *files):
    run(judge("cc"), "-O1", "-Wl,--fatal-warnings", *files, "-o", folder / "program")
    return run(folder / "program")


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_calls_in_both_directions(level, tmp_path):
    halves = [DECLARATIONS + "".join(half) for half in zip(*map(random_call, SEEDS))]
    calls = "".join(f'unsigned caller{n}(int); printf("{n}: %u\\n", caller{n}({n % 9}));' for n in SEEDS)
    main = theirs(f"#include <stdio.h>\nint main(void) {{ {calls} }}", tmp_path / "main.c")
    callees, callers = (theirs(half, tmp_path / f"{index}.c") for index, half in enumerate(halves))
    expected = output(tmp_path, main, callees, callers)
    assert len(expected.splitlines()) == len(SEEDS)
    assert output(tmp_path, main, ours(halves[0], tmp_path / "callees.s", level), callers) == expected
    assert output(tmp_path, main, callees, ours(halves[1], tmp_path / "callers.s", level)) == expected


@pytest.mark.parametrize("code_model", ["-fPIC", "-fPIE", "-fno-pic"])
def test_a_whole_program_uses_the_c_library(code_model, tmp_path):
    c = """int puts(const char *);
        void qsort(void *, unsigned long, unsigned long, int (*)(const void *, const void *));
        extern int absent __attribute__((weak));
        char letters[] = "dagkit"; static const char *lines[] = {"sorted:", letters};
        static int order(const void *a, const void *b) { return *(const char *)a - *(const char *)b; }
        int (*volatile say)(const char *);
        int main(void) {
          qsort(letters, 6, 1, order); say = puts;
          for (int i = 0; i < 2; i++) say(lines[i]);
          return &absent != 0;
        }"""
    assert output(tmp_path, ours(c, tmp_path / "main.s", "-O1", code_model)) == "sorted:\nadgikt\n"


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_printf_prints_what_clangs_build_prints(level, tmp_path):
    c = r"""int printf(const char *, ...); int snprintf(char *, unsigned long, const char *, ...);
        int (*volatile say)(const char *, ...) = printf;
        int main(int n, char **words) {
          char text[40]; float third = n / 3.0f; double x = n * 1.5;
          printf("%d %ld %c %s\n", -n, 1L << 40, 'a' + n, "plain");
          snprintf(text, sizeof text, "%5.2f|%hd", third, (short)(n - 9));
          say("%s %g\n", text, x);
          for (int i = 0; i < 2; i++)  /* more of both kinds than there are registers */
            printf("%d %f %d %f %d %f %d %f %d %f %d %f %d %f %f %f %f %u\n",
                   i, x, 2, x * 2, 3, x * 3, 4, x * 4, 5, .5, 6, .6, 7 + i, .7, .8, x - i, 1e10, ~0u);
          return 0;
        }"""
    flags = ["--target=x86_64-linux-gnu", level, "-c", "-xc", "-"]
    run(judge("clang"), *flags, "-fPIE", "-o", tmp_path / "clang.o", stdin=c)
    expected = output(tmp_path, tmp_path / "clang.o")
    assert expected.startswith("-1 1099511627776 b plain\n 0.33|-8 1.5\n0 1.5")
    assert output(tmp_path, ours(c, tmp_path / "main.s", level)) == expected
