"""The sizes of a trace as symbols, with their values in the example and what is assumed of them."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import DimDynamic, ShapeEnv

from xgnn.core.primitives.bounds import MAX_SIZE
from xgnn.porting.formulas import Formula
from xgnn.porting.tracing import lines
from xgnn.porting.tracing.internals import ConstantSource, ValueRanges, bound_sympy

# From the classes of SymPy's and torch's expressions to the functions of a formula.
_FUNCTIONS = {
    "add": "Add",
    "mul": "Mul",
    "floordiv": "FloorDiv CleanDiv",
    "mod": "Mod PythonMod",
    "pow": "Pow PowByNatural FloatPow",
    "truediv": "IntTrueDiv FloatTrueDiv",
    "eq": "Equality",
    "ne": "Unequality",
    "lt": "StrictLessThan",
    "le": "LessThan",
    "gt": "StrictGreaterThan",
    "ge": "GreaterThan",
    "ceil": "CeilToInt ceiling",
    "floor": "FloorToInt floor",
    "trunc": "TruncToInt",
    "rint": "RoundToInt",
    "float": "ToFloat",
    "sqrt": "OpaqueUnaryFn_sqrt",
    **{name.lower(): name for name in ("And", "Or", "Not", "Max", "Min", "Abs", "Where")},
}
_BY_CLASS = {cls: name for name, classes in _FUNCTIONS.items() for cls in classes.split()}
SYMBOLIC = torch.SymInt, torch.SymFloat, torch.SymBool


def expression(x: Any) -> Any:
    return x.node.expr if isinstance(x, SYMBOLIC) else x


def _is_about_layout(fact: Any) -> bool:
    """torch's operations ask whether a size is 0 or 1 only to choose strides and shortcuts."""
    if isinstance(fact, sympy.And | sympy.Or):
        return (all if isinstance(fact, sympy.And) else any)(map(_is_about_layout, fact.args))
    return isinstance(fact, sympy.Ne) and not {0, 1}.isdisjoint(fact.args)


def _asker() -> str:
    """Who asks about a symbol: the "model", or torch's "python" or "native" code."""
    is_branch = is_python = False
    for line in map(lines.line_of, lines.frames()):
        if line.module == "torch":
            is_branch, is_python = line.function in ("__bool__", "__int__", "__index__"), True
        elif line.module != __name__ and not line.module.startswith("torch.fx.experimental"):
            is_models = lines.is_models(line) or line.module == "torch.nn.functional"
            return "model" if is_branch and is_models else "python" if is_python else "native"
    return "native"


class Symbols(ShapeEnv):
    """torch's symbols.

    `assume` is told each fact that the trace relies on, and who asked for it.
    """

    def __init__(self, assume: Callable[[Any, str], None]) -> None:
        super().__init__(duck_shape=False, specialize_zero_one=False)
        self._assume, self._is_telling = assume, True
        self.example: dict[sympy.Symbol, int] = {}

    def fresh(self, value: int, is_length: bool) -> Any:
        source = ConstantSource(f"size{len(self.example)}")
        symbol = self.create_symbol(value, source, DimDynamic.DYNAMIC, None, None, True)
        self.example[symbol] = value
        if is_length:
            self.constrain_symbol_range(symbol, 0, 2**62)
        return self.create_symintnode(symbol, hint=value)

    def in_example(self, x: Any) -> Any:
        return x.node.pytype(x.node.expr.xreplace(self.example)) if isinstance(x, SYMBOLIC) else x

    def _told(self, asked: Any, decide: Callable[[], Any]) -> Any:
        with contextlib.ExitStack() as stack:
            stack.callback(setattr, self, "_is_telling", is_outermost := self._is_telling)
            self._is_telling = False
            answer = decide()
        if is_outermost and getattr(asked, "free_symbols", None):
            if isinstance(asked, sympy.Expr):
                fact = sympy.Eq(asked, answer)
            else:
                fact = asked if answer else sympy.Not(asked)
            if (asker := _asker()) == "model" or not _is_about_layout(fact):
                self._assume(fact, asker)
        return answer

    def evaluate_expr(self, asked: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        decide = functools.partial(super().evaluate_expr, asked, *args, **kwargs)
        return self._told(asked, decide)

    def guard_or_defer_runtime_assert(self, asked: Any, *args: Any, **kwargs: Any) -> Any:  # type: ignore[override]
        decide = functools.partial(super().guard_or_defer_runtime_assert, asked, *args, **kwargs)
        return self._told(asked, decide)


class Naming:
    """Names the symbols in the order in which a call finds them out.

    The trace replaces a symbol that proves equal to others, even by one that is found later.
    """

    def __init__(self, symbols: Symbols) -> None:
        self._symbols = symbols
        self._solved: dict[sympy.Symbol, Any] = {}
        self._ranges: dict[sympy.Symbol, Any] = {}
        self.example: dict[str, int] = {}

    def settled(self, x: Any) -> Any:
        """An expression in the symbols that have been named so far."""
        if not isinstance(x, sympy.Basic):
            return sympy.sympify(x)
        return self._symbols.replace(x).xreplace(self._solved)

    def is_open(self, x: Any) -> bool:
        return not self.settled(x).free_symbols <= self._ranges.keys()

    def named(self, x: Any, is_length: bool) -> str:
        """Gives a new symbol to an expression that still holds an unnamed one."""
        new = sympy.Symbol(f"n{len(self.example)}", integer=True)
        self.example[new.name] = int(sympy.sympify(x).xreplace(self._symbols.example))
        settled = self.settled(x)
        old = min(settled.free_symbols - self._ranges.keys(), key=str)
        (solution,) = [new] if settled == old else sympy.solve(settled - new, old)
        self._solved = {s: y.xreplace({old: solution}) for s, y in self._solved.items()}
        self._solved[old] = solution
        self._ranges[new] = ValueRanges(0, MAX_SIZE) if is_length else ValueRanges(-(2**63), 2**63)
        return str(new)

    def always_holds(self, fact: Any) -> bool:
        return bool(bound_sympy(self.settled(fact), self._ranges).lower == sympy.true)

    def formula(self, x: Any) -> Formula:
        if not isinstance(x, sympy.Basic):
            return x  # type: ignore[no-any-return]
        if self.is_open(x):
            raise NotImplementedError("a size that torch itself reads from values")
        return _formula(self.settled(x))


@functools.lru_cache(maxsize=4096)
def _formula(x: Any) -> Formula:
    if isinstance(x, sympy.logic.boolalg.BooleanAtom):
        return bool(x)
    if x.is_Symbol or x.is_Integer or x.is_Float:
        return str(x) if x.is_Symbol else int(x) if x.is_Integer else float(x)
    if x.is_Add or x.is_Mul:
        above, below = sympy.together(x).as_numer_denom()
        if below != 1 and not x.has(sympy.Float):  # from solving for a symbol, so it is exact
            return "floordiv", _formula(above), _formula(below)
    if x.is_Piecewise and len(x.args) == 2:
        return "where", *map(_formula, (x.args[0].cond, x.args[0].expr, x.args[1].expr))
    if type(x).__name__ not in _BY_CLASS:
        raise NotImplementedError(f"a size that is computed as {x}")
    return _BY_CLASS[type(x).__name__], *map(_formula, x.args)
