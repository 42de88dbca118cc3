"""Wrong variants of dagkit's own functions, which can take a function's place for a while."""

import ast
import copy
import inspect
from contextlib import contextmanager
from types import CodeType, FunctionType
from typing import NamedTuple


class Mutant(NamedTuple):
    function: FunctionType
    code: CodeType
    change: str

    @contextmanager
    def in_place(self):
        original, self.function.__code__ = self.function.__code__, self.code
        try:
            yield
        finally:
            self.function.__code__ = original


def mutations(node):
    """Wrong variants of one piece of syntax: operands swapped, a constant off by one, a condition dropped."""
    match node:
        case ast.BinOp(op=ast.Sub() | ast.LShift() | ast.RShift()):
            yield "swap", ast.BinOp(node.right, node.op, node.left)
        case ast.IfExp():
            yield "swap", ast.IfExp(node.test, node.orelse, node.body)
            yield "drop", node.body
        case ast.Call(func=ast.Attribute(attr="select"), args=[condition, a, b]):
            yield "swap", ast.Call(node.func, [condition, b, a], [])
        case ast.Call(func=ast.Attribute(attr="setcc"), args=[a, code, ast.Name() as b, *rest]):
            yield "swap", ast.Call(node.func, [b, code, a, *rest], [])
        case ast.Tuple(elts=[ast.Name() as a, ast.Name() as b, *rest], ctx=ast.Store()):
            yield "swap", ast.Tuple([b, a, *rest], node.ctx)
        case ast.Constant(value=int(number)):
            yield from (("constant", ast.Constant(number + step)) for step in (-1, 1))
        case ast.BoolOp():
            for index in range(len(node.values)):
                yield "drop", ast.BoolOp(node.op, [*node.values[:index], *node.values[index + 1 :]] * 2)
        case ast.If(orelse=[]):
            yield "drop", ast.Pass()


def mutants(function):
    tree = ast.parse(inspect.getsource(function))
    tree.body[0].decorator_list = []
    for position, node in enumerate(ast.walk(tree)):
        for kind, variant in mutations(node):
            mutant = copy.deepcopy(tree)
            victim = list(ast.walk(mutant))[position]
            victim.__class__, victim.__dict__ = type(variant), vars(variant)
            namespace = dict(function.__globals__)
            exec(ast.unparse(ast.fix_missing_locations(mutant)), namespace)
            change = f"{kind}: {ast.unparse(node).splitlines()[0]}  ->  {ast.unparse(variant)}"
            yield Mutant(function, namespace[function.__name__].__code__, change)


def functions_in(*modules):
    """Their rules, and the helpers of those."""
    for module in modules:
        for value in vars(module).values():
            function = getattr(value, "function", value)
            if inspect.isfunction(function) and function.__module__ == module.__name__:
                yield function
