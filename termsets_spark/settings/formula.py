"""The grammar of a weighting formula (García et al., 2014). Formulas are parsed, never run."""

from __future__ import annotations

import ast
import math
from dataclasses import dataclass

# W1 to W22 of the paper's Table 1, in order.
TERMINALS = (
    "N", "V", "CHI2", "IG", "TFIDF", "TF", "FGT", "TP", "FP", "TN", "FN", "ACC", "BACC", "BNS",
    "DF", "F1", "ODDS", "POWER", "PR", "MAXTF", "RF", "TFRF",
)  # fmt: skip
BINARY = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
UNARY = ("log2", "sqrt", "square")
LONGEST = 4000
DEEPEST = 50


@dataclass(frozen=True)
class Formula:
    """An operator with its operands, or a terminal or number with none."""

    symbol: str
    operands: tuple[Formula, ...] = ()

    @property
    def parts(self) -> list[Formula]:
        """Itself and every formula within it, in prefix order."""
        return [self, *(part for operand in self.operands for part in operand.parts)]

    @property
    def size(self) -> int:
        """How many symbols it has."""
        return len(self.parts)

    @property
    def terminals(self) -> frozenset[str]:
        """The terminals that it reads."""
        return frozenset(TERMINALS).intersection(part.symbol for part in self.parts)

    def __str__(self) -> str:
        if len(self.operands) < 2:
            return self.symbol + "".join(f"({operand})" for operand in self.operands)
        left, right = self.operands
        before = f"({left})" if left._precedence < self._precedence else str(left)
        after = f"({right})" if right._precedence <= self._precedence else str(right)
        return f"{before} {self.symbol} {after}"

    @property
    def _precedence(self) -> int:
        return {"+": 1, "-": 1, "*": 2, "/": 2}.get(self.symbol, 3)


def parse_formula(text: str) -> Formula:
    """Read a formula such as `sqrt(TF) * BNS`. A ValueError says what is wrong with it."""
    _check_length(text)
    try:
        formula = _convert(ast.parse(text.strip(), mode="eval").body, 0)
    except (SyntaxError, RecursionError, MemoryError, OverflowError):
        raise ValueError(f"{text!r} cannot be read as one") from None
    _check_length(str(formula))  # a model saves this form, and has to read it back
    return formula


def _check_length(text: str) -> None:
    if len(text) > LONGEST:
        raise ValueError(f"it is longer than {LONGEST} characters")


def _convert(node: ast.expr, depth: int) -> Formula:
    if depth > DEEPEST:
        raise ValueError(f"it is nested more than {DEEPEST} deep")
    match node:
        case ast.Name(name) if name in TERMINALS:
            return Formula(name)
        case ast.Constant(int() | float() as number) if math.isfinite(number):
            return Formula(repr(float(number)).removesuffix(".0"))
        case ast.BinOp(left, operator, right) if type(operator) in BINARY:
            operands = _convert(left, depth + 1), _convert(right, depth + 1)
            return Formula(BINARY[type(operator)], operands)
        case ast.Call(ast.Name(name), [operand], []) if name in UNARY:
            return Formula(name, (_convert(operand, depth + 1),))
    known = " ".join([*BINARY.values(), *UNARY, *TERMINALS])
    raise ValueError(f"{ast.unparse(node)!r} is not a number or one of: {known}")
