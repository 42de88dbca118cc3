import io

import pytest
from judges import DATA

from dagkit.cli import main

ADD = "define i32 @f(i32 %a, i32 %b) {\n  %r = add i32 %a, %b\n  ret i32 %r\n}\n"


@pytest.fixture
def dagkit(capsys, monkeypatch, tmp_path):
    """Runs a command line in a folder that holds add.ll, and gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "add.ll").write_text(ADD)

    def command(line, stdin=b""):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(line.split()), *capsys.readouterr()

    return command


@pytest.mark.parametrize(
    ("flags", "mark"),
    [
        ("", "%edi"),
        ("-march=x86-64 -verify-machineinstrs -O0", "%edi"),
        ("--mtriple nvptx64-nvidia-cuda -O3", ".address_size 64"),
        ("-march=nvptx -mcpu=sm_90 -mattr=+ptx80", ".version 8.0\n.target sm_90\n.address_size 32"),
        ("-march=amdgcn -o -", "s_setpc_b64"),
        ("-march=nvptx -mtriple=nvptx64-nvidia-cuda", ".address_size 32"),
    ],
)
def test_flags_choose_the_target(dagkit, flags, mark):
    status, out, err = dagkit(f"llc {flags}", ADD.encode())
    assert (status, err) == (0, "") and mark in out


def test_a_windows_file_compiles_like_the_clean_one(dagkit):
    assert dagkit("llc", b"\xef\xbb\xbf" + ADD.replace("\n", "\r\n").encode()) == dagkit("llc add.ll")


def test_a_refusal_is_positioned_and_touches_no_output(dagkit, tmp_path):
    (tmp_path / "bad.ll").write_text(ADD.replace("%a, %b\n", "%a, %c\n"))
    (tmp_path / "out.s").write_text("mine")
    status, out, err = dagkit("llc bad.ll -o out.s")
    first, line, caret = err.splitlines()
    assert (status, out) == (1, "") and first.startswith("bad.ll:2:20: error: ")
    assert line[caret.index("^") :] == "%c"
    assert (tmp_path / "out.s").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("llc add.ll --set csee=on", "store_retval_elim"),
        ("llc add.ll --set store_chains=fast", "any_order, r346432, d31068, none"),
        ("llc add.ll --set alias_depth=deep", "takes an integer"),
        ("llc add.ll --set nomem=if,nope", "end.cf"),
        ("llc add.ll -mtriple=riscv64", "the targets are nvptx"),
        ("llc add.ll -frobnicate", "-frobnicate"),
        ("llc nowhere.ll", "cannot read nowhere.ll"),
        ("llc add.ll -o no/such/folder.s", "no/such/folder.s"),
        ("opt add.ll -S -passes=gvn", "instcombine"),
        ("run add.ll g 1 2", "f"),
        ("frob", "unknown command"),
        ("llc add.ll -march=x86", "'i386-"),
        ("llc add.ll -march=x86 -mtriple=x86_64-linux", "'i386-linux'"),
        ("view -o page.html", "nothing to show"),
    ],
)
def test_mistakes_get_a_message(dagkit, line, message):
    status, out, err = dagkit(line)
    assert (status, out) == (1, "") and "error: " in err and message in err


def test_dumps_go_to_stderr_under_llvms_banners(dagkit):
    _, out, err = dagkit(
        "llc -march=nvptx64 -debug-only=isel,dagcombine", ADD.replace("%b\n", "0\n").encode()
    )
    banners = [line.partition(":")[0] for line in err.splitlines() if "selection DAG" in line]
    stages = [
        "Initial",
        "Optimized lowered",
        "Type-legalized",
        "Legalized",
        "Optimized legalized",
        "Selected",
    ]
    assert banners == [f"{stage} selection DAG" for stage in stages]
    assert "Combining: t" in err and "DAG" not in out


@pytest.mark.parametrize("stage", ["ir", "dag", "asm"])
@pytest.mark.parametrize("triple", ["nvptx64", "amdgcn"])
def test_run_takes_lists(dagkit, stage, triple):
    assert dagkit(f"run add.ll f -1,0x10,3 2 --stage {stage} -mtriple={triple}") == (0, "1\n18\n5\n", "")


@pytest.mark.parametrize(("triple", "file"), [("nvptx64", "gcd.ptx"), ("amdgcn", "gcd.s")])
def test_run_takes_assembly(dagkit, triple, file):
    source = DATA / "c" / ("nvptx.ll" if triple == "nvptx64" else "amdgpu.ll")
    assert dagkit(f"llc -o {file}", source.read_bytes())[0] == 0
    assert dagkit(f"run {file} gcd 12,35 18,21 -mtriple={triple}") == (0, "6\n7\n", "")


def test_opt_takes_both_spellings(dagkit):
    text = b"""define void @f(i1 %c, ptr %p) { br i1 %c, label %a, label %b
        a: store i8 0, ptr %p  br label %b
        b: ret void }"""
    old = dagkit("opt -S -mtriple=amdgcn-- -structurizecfg -si-annotate-control-flow", text)
    assert old == dagkit("opt -S -mtriple=amdgcn-- -passes=structurizecfg,si-annotate-control-flow", text)
    assert "llvm.amdgcn.end.cf" in old[1]


@pytest.mark.parametrize(
    "line", ["view add.ll", "view add.ll --llvm", f"view {DATA}/dumps/llvm20-nvptx-undef-returns.txt"]
)
def test_view_writes_one_page(dagkit, tmp_path, line):
    assert dagkit(f"{line} -o page.html")[0] == 0
    assert "EntryToken" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", ["llc", "opt", "view"])
@pytest.mark.parametrize("output", ["add.ll", "./add.ll", "link.ll"])
def test_no_command_writes_over_its_input(dagkit, tmp_path, command, output):
    (tmp_path / "link.ll").symlink_to("add.ll")
    status, _, err = dagkit(f"{command} add.ll -o {output}")
    assert status == 1 and "would overwrite the input" in err
    assert (tmp_path / "add.ll").read_text() == ADD


def test_nor_over_the_file_that_is_its_stdin(dagkit, tmp_path, monkeypatch):
    with open("add.ll") as file:
        monkeypatch.setattr("sys.stdin", file)
        assert main(["llc", "-o", "add.ll"]) == 1
    assert (tmp_path / "add.ll").read_text() == ADD


def test_a_flag_that_would_change_llvms_output_is_not_dropped_in_silence(dagkit):
    status, out, err = dagkit("llc add.ll -relocation-model=static -Os")
    assert (status, out) == dagkit("llc add.ll")[:2]
    assert "not applied: -relocation-model=static -Os" in err


def test_view_writes_to_stdout(dagkit, tmp_path):
    status, out, _ = dagkit("view add.ll -o -")
    assert status == 0 and out.startswith("<!DOCTYPE html>")
    assert not (tmp_path / "-").exists()
