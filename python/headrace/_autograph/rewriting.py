"""From a function to the code of its rewritten form, which has the lines of the original."""

import __future__

import ast
import copy
import functools
import importlib.util  # noqa: F401 (malt uses it without importing it)
import linecache
import types
from typing import Any

from malt.core import converter
from malt.impl.api import PyToPy
from malt.lang.directives import set_loop_options as set_loop_options
from malt.pyct import anno, inspect_utils, naming, origin_info, parser, transformer

from headrace import nest
from headrace._autograph.values import OPERATORS

# These look at their caller's frame.
_INTROSPECTIVE = {"dir", "eval", "exec", "globals", "locals", "super", "vars"}


class _DirectCalls(ast.NodeTransformer):
    def __init__(self, code: types.CodeType) -> None:
        is_method = "__class__" in code.co_freevars and code.co_argcount
        self._super_arguments = ["__class__", code.co_varnames[0]] if is_method else []

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        outer, self._super_arguments = self._super_arguments, []
        self.generic_visit(node)
        self._super_arguments = outer
        return node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        match node:
            case ast.Call(
                ast.Attribute(attr="converted_call"),
                [ast.Call(ast.Attribute(attr="ld"), [ast.Name(name) as function]), ast.Tuple(given), ast.Constant(), _],
            ) if name in _INTROSPECTIVE:
                # A branch has become a function of its own, where super() would not find the object.
                implied = self._super_arguments if name == "super" and not given else []
                node.func, node.args = function, given + [ast.Name(each, ast.Load()) for each in implied]
        return node


class _CheckedLoads(ast.NodeTransformer):
    """malt checks that each variable has a value, except on the right of an augmented assignment."""

    _is_unchecked = False

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        self._is_unchecked = True
        node.value = self.visit(node.value)
        self._is_unchecked = False
        return node

    def visit_Name(self, node: ast.Name) -> ast.AST:
        if not self._is_unchecked or node.id == OPERATORS or not isinstance(node.ctx, ast.Load):
            return node
        return ast.Call(ast.Attribute(ast.Name(OPERATORS, ast.Load()), "ld", ast.Load()), [node], [])


@functools.lru_cache(8)
def _list_definitions(source: str) -> list[ast.FunctionDef | ast.Lambda]:
    """The outer ones come first."""
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.Lambda)]


def _is_source_of(node: ast.FunctionDef | ast.Lambda, code: types.CodeType) -> bool:
    if isinstance(node, ast.FunctionDef):
        return (
            node.name == code.co_name
            and (node.decorator_list[0] if node.decorator_list else node).lineno == code.co_firstlineno
        )
    # A line may have several lambdas, which only the columns of their instructions tell apart.
    start, end = (node.body.lineno, node.body.col_offset), (node.body.end_lineno, node.body.end_col_offset)
    places: list[Any] = [place for place in code.co_positions() if place[3]]
    is_inside = all(start <= (line, column) and (last, stop) <= end for line, last, column, stop in places)
    return code.co_name == "<lambda>" and node.lineno == code.co_firstlineno and is_inside


def _transform(function: types.FunctionType) -> Any:
    """malt's own search for the source misses some lambdas, and loses the lines of continued statements."""
    code = function.__code__
    lines = linecache.getlines(code.co_filename, function.__globals__)
    found = [node for node in _list_definitions("".join(lines)) if _is_source_of(node, code)]
    if not found:
        raise OSError("its source is not to be found")
    tree = copy.deepcopy(found[-1])
    origin_info.OriginResolver(tree, lines, {}, code.co_firstlineno, tree.col_offset, code.co_filename).visit(tree)
    # The new function gets the defaults that the old one has computed.
    tree.args.defaults, tree.args.kw_defaults = [], [None] * len(tree.args.kwonlyargs)
    namespace = inspect_utils.getnamespace(function)
    entity = transformer.EntityInfo(code.co_name, "", code.co_filename, (), namespace)
    context = transformer.Context(entity, naming.Namer(namespace), converter.ProgramContext(converter.STANDARD_OPTIONS))
    return PyToPy().transform_ast(tree, context)


def _note_lines(tree: ast.AST, twin: Any) -> None:
    if isinstance(tree, ast.stmt | ast.expr) and (origin := anno.getanno(tree, anno.Basic.ORIGIN, default=None)):
        twin.original_line = origin.loc.lineno
    if type(tree) is type(twin):
        for field in type(twin)._fields:
            for before, after in zip(
                *(nest.flatten(getattr(node, field, None)) for node in (tree, twin)), strict=False
            ):
                if isinstance(before, ast.AST) and isinstance(after, ast.AST):
                    _note_lines(before, after)


def _set_lines(node: Any, line: int) -> None:
    line = getattr(node, "original_line", line)
    if "lineno" in node._attributes:
        node.lineno = node.end_lineno = line
        node.col_offset = node.end_col_offset = -1
    for child in ast.iter_child_nodes(node):
        _set_lines(child, line)


def _find_inner(code: types.CodeType) -> types.CodeType:
    return [constant for constant in code.co_consts if isinstance(constant, types.CodeType)][-1]


def rewrite(function: types.FunctionType) -> types.CodeType:
    """The result's free variables are among those of `function`, and `OPERATORS`."""
    code = function.__code__
    tree = _transform(function)
    # Only through its text does malt's tree become one that Python compiles.
    statement: Any = ast.parse(parser.unparse(tree, include_encoding_marker=False)).body[0]
    _note_lines(tree, statement.value if isinstance(tree, ast.Lambda) else statement)
    if isinstance(statement, ast.FunctionDef):
        # Under its own name, it would hide the original from a recursive call.
        statement.name = OPERATORS + statement.name
    module: Any = ast.parse(f"def enclosing({', '.join((OPERATORS, *code.co_freevars))}): pass")
    module.body[0].body = [_DirectCalls(code).visit(_CheckedLoads().visit(statement))]
    _set_lines(module, code.co_firstlineno)
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled = _find_inner(_find_inner(compile(module, code.co_filename, "exec", flags, dont_inherit=True)))
    return compiled.replace(co_name=code.co_name, co_qualname=code.co_qualname)
