"""A dump's nodes have the types and details that dagkit's own have."""

import pickle

import pytest
from judges import DATA

import dagkit
from dagkit.dag.details import BlockName, CastSpaces, MemOperand, PrintedFloat, ShuffleMask, Symbol
from dagkit.dag.snapshot import snapshot_at
from dagkit.dag.types import ValueType, ch, f32, glue, i8, i16, i32, i64, integer, vector
from dagkit.llvm.decode import decode_type
from dagkit.llvm.dump import printed_dags, read_dump

X86 = (DATA / "dumps" / "llvm22-x86-fill-and-call.txt").read_text()


def node(text, before=""):
    """The node of a line. It must print back as it was."""
    dag = snapshot_at(read_dump(f"{before}\nt9: {text}"), 0)
    assert dag.node_text(dag.nodes[9]).replace(":?", "") == f"t9: {text}"
    return dag.nodes[9]


def test_a_store_of_llvm_and_one_of_dagkit_have_the_same_detail():
    ir = "define void @f(ptr %p, i16 %x) {\n  store volatile i16 %x, ptr %p, align 1\n  ret void\n}"
    ours, real = (
        next(node for step in result.steps for node in step.added if node.opcode == "store")
        for result in (dagkit.compile(ir, "x86-64"), dagkit.llc(ir, "x86-64"))
    )
    assert type(ours.detail) is type(real.detail) is MemOperand
    assert ours.detail == real.detail and ours.types == real.types
    assert (real.detail.type, real.detail.align, real.detail.pointer) == (i16, 1, "p")


def test_types():
    texts = ("i11", "f80", "v4f32", "ch", "glue", "bf16", "nxv4i32", "Untyped")
    known = [integer(11), ValueType("f", 80), vector(4, f32), ch, glue]
    assert list(map(decode_type, texts)) == [*known, *map(ValueType, texts[5:])]
    assert tuple(str(decode_type(text)) for text in texts) == texts


def test_a_vector_of_one_lane_is_no_scalar():
    one = decode_type("v1i64")
    assert one != i64 and i64 != one and len({one, i64, decode_type("v1i64")}) == 2
    assert (str(one), one.is_vector, one.is_integer, one.lanes, one.element) == ("v1i64", True, False, 1, i64)


@pytest.mark.parametrize(
    ("text", "opcode", "detail"),
    [
        ("i8 = Constant<-1>", "Constant", 255),
        ("i128 = TargetConstant<-2>", "TargetConstant", 2**128 - 2),
        ("i64 = OpaqueConstant<7>", "Constant", 7),
        ("f16 = ConstantFP<APFloat(15872)>", "ConstantFP", 15872),
        ("f32 = ConstantFP<-0.000000e+00>", "ConstantFP", 1 << 31),
        ("f32 = ConstantFP<INF>", "ConstantFP", 0x7F800000),
        ("f32 = ConstantFP<1.500000e+00>", "ConstantFP", PrintedFloat(0x3FC00000)),
        ("bf16 = ConstantFP<APFloat(16256)>", "ConstantFP", "<APFloat(16256)>"),
        ("ch = setlt", "CondCode", "setlt"),
        ("i1 = setcc t1, t2, setuo:ch", "setcc", None),
        ("ch = ValueType:v4i8", "ValueType", vector(4, i8)),
        ("v2i32 = BUILD_VECTOR # D:1 t1, t2", "build_vector", None),
        ("v4i32 = vector_shuffle<0,u,5,2> # D:1 t1, t2", "vector_shuffle", ShuffleMask((0, -1, 5, 2))),
        ("i64 = addrspacecast[0 -> 3] t1", "addrspacecast", CastSpaces(0, 3)),
        ("i32 = GlobalAddress<ptr addrspace(3) @g> + 8", "GlobalAddress", Symbol("g", 3, offset=8)),
        ("i64 = GlobalAddress<void (i8 addrspace(1)*)* @f> 0", "GlobalAddress", Symbol("f")),
        (
            'i64 = TargetGlobalAddress<ptr @"a b"> -8 [TF=5]',
            "TargetGlobalAddress",
            Symbol("a b", offset=-8, target_flags=5),
        ),
        ("i64 = ExternalSymbol'memcpy'", "ExternalSymbol", Symbol("memcpy", is_global=False)),
        ("ch = BasicBlock<for.body>", "BasicBlock", BlockName("for.body", 0)),
        ("i64 = TargetJumpTable<0>", "TargetJumpTable", "<0>"),
    ],
)
def test_details(text, opcode, detail):
    decoded = pickle.loads(pickle.dumps(node(text)))
    assert (decoded.opcode, decoded.detail, type(decoded.detail)) == (opcode, detail, type(detail))


def test_details_are_equal_if_they_name_the_same_thing():
    texts = [
        "Register %0",
        "Register %1",
        "Register $eax",
        "Register $ecx",
        "FrameIndex<0>",
        "FrameIndex<-1>",
    ]
    assert len({node(f"{type} = {text}").detail for text in texts for type in ("i32", "i64")}) == len(texts)
    blocks = read_dump("t4: ch = x BasicBlock:ch< 0x55aa10>, BasicBlock:ch< 0x55aa80>")[0].added
    assert len({block.detail for block in blocks if block.opcode == "BasicBlock"}) == 2


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (
            "v4i32,ch = load<(dereferenceable invariant load (s32) from got, addrspace 4), sext from v4i8>",
            {"type": vector(4, i8), "extension": "sign_extend", "align": 4, "space": 4, "invariant": True}
            | {"dereferenceable": True, "facts": ("got",)},
        ),
        (
            "f32,ch = load<(volatile load (s32) from %ir.p + 4, basealign 8, !tbaa !0, !range !3)> # D:1",
            {"type": f32, "align": 4, "volatile": True, "pointer": "p + 4", "facts": ("!tbaa", "!range")},
        ),
        (
            "i32,i64,ch = load<(load (s8) from %fixed-stack.0, align 16), zext from i8, <post-inc>>",
            {"type": i8, "indexed": "post-inc", "align": 16, "facts": ("fixed-stack",)},
        ),
        (
            "ch = store<(store (s32) into `ptr getelementptr (i8, ptr @g, i64 8)`)> t0, t1, t2, undef:i64",
            {"action": "store", "type": f32, "facts": ()},
        ),
        ('ch = store<(store (s8) into %ir."a, b"), trunc to i8> t0, Constant:i32<1>, t2', {"type": i8}),
        ("ch = store<(store (s16))> t0, t7, t2, undef:i64", {"type": i16, "pointer": ""}),
        (
            'i32,ch = AtomicLoadAdd<(load store syncscope("agent") seq_cst (s32) on %ir.p)> t0',
            {"action": "load store", "atomic": "seq_cst", "type": i32},
        ),
        (
            'ch = FLAT_STORE<Mem:(non-temporal "amdgpu-noclobber" store (<4 x s8>) into %ir.p)> t0',
            {"type": vector(4, i8), "facts": ("non-temporal", '"amdgpu-noclobber"')},
        ),
    ],
)
def test_memory_operands(text, fields):
    memory = node(text, before="t1: f32 = fneg t3").detail
    assert {name: getattr(memory, name) for name in fields} == fields


def test_an_operand_after_a_node_that_is_printed_in_place():
    text = (DATA / "faults" / "dump-inline-node.txt").read_text()
    steps = read_dump(text)
    dag = snapshot_at(steps, 0)
    assert len(dag.nodes[10].operands) == 3 and not steps.notes
    assert dag.node_text(dag.nodes[10]) in text


def test_printed_dags_have_their_phase_root_and_rewrites():
    steps = read_dump(X86)
    first, second, *_ = dags = list(printed_dags(steps))
    assert len(dags) == X86.count("SelectionDAG has") and not any(printed.flaw for printed in dags)
    assert (first.dag.phase, second.dag.phase, second.rewrites) == ("build", "combine", range(1, 5))
    assert second.dag.nodes == snapshot_at(steps, second.step).nodes
    assert first.dag.nodes[first.dag.root[0]].opcode == "X86ISD::RET_GLUE"


WHOLE = """SelectionDAG has 5 nodes:
  t0: ch,glue = EntryToken
  t5: i32 = add t4, t4
  t4: i32,ch = load<(volatile load (s32) from %ir.p)> t0, Constant:i64<8>, undef:i64
"""


def test_the_root_is_the_chain_of_the_last_line():
    (printed,) = printed_dags(read_dump(WHOLE))
    assert (printed.dag.root, printed.flaw) == ((4, 1), "")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("  t5: i32 = add t4, t4\n", ""),
        ("  t0: ch,glue = EntryToken\n", ""),
        ("t4, t4", "t4, ???"),
        ("SelectionDAG has 5 nodes:", ""),
    ],
)
def test_a_dag_that_was_not_read_completely_says_so(old, new):
    (printed,) = printed_dags(read_dump(WHOLE.replace(old, new)))
    assert printed.flaw
