"""A Pratt parser for R's expression grammar, as far as formulas use it."""

import re
from functools import lru_cache
from typing import NamedTuple

from leastwise import limits
from leastwise.errors import FormulaError
from leastwise.formula.signatures import bind
from leastwise.formula.syntax import NAME, TRUTHS, Kind, Node, column, error_at, number_text, quoted

_TOKEN = re.compile(
    rf"""(?P<space>\s+)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)L?
    |(?P<name>{NAME.pattern})
    |(?P<odd>`(?:[^`\\]|\\.)*`)
    |(?P<string>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<sign>%in%|%/%|%%|\*\*|[<>=!]=|[-+*/:^~(),=<>&|!])
    |(?P<other>.)""",
    re.VERBOSE | re.DOTALL,
)
_BINDING = {"|": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, "%%": 8, "%/%": 8, "%in%": 8, ":": 9, "^": 11}
_BINDING |= dict.fromkeys(("==", "!=", "<", ">", "<=", ">="), 5)
_PREFIX_BINDING = {"!": 4, "-": 10, "+": 10}
_UNSPACED = ("/", ":", "^", "%%", "%/%")
_TOO_DEEP = f"The formula nests more than {limits.FORMULA_DEPTH} levels deep, which is the limit."


class Token(NamedTuple):
    kind: str
    value: str
    at: int


@lru_cache(maxsize=64)
def parse_formula(text: str) -> tuple[Node | None, Node]:
    """The two sides of a formula. The left is None where there is only `~ x` or `x`."""
    parser = _Parser(text)
    first = None if parser.sees("~") else parser.expression()
    sides = (first, parser.expression()) if parser.takes("~") or first is None else (None, first)
    parser.finish()
    return sides


def parse_expression(text: str) -> Node:
    parser = _Parser(text)
    node = parser.expression()
    parser.finish()
    return node


class _Parser:
    def __init__(self, text: str) -> None:
        if len(text) > limits.FORMULA_LENGTH:
            raise FormulaError(
                f"The formula has {len(text)} characters, and the limit is {limits.FORMULA_LENGTH}. "
                "A dot stands for all the other columns."
            )
        self.text = text
        self.tokens = [Token("end", "", len(text)), *reversed(self._scan())]
        self.nesting = 0

    def _scan(self) -> list[Token]:
        tokens = []
        for match in _TOKEN.finditer(self.text):
            kind = str(match.lastgroup)
            value, at = match[kind], match.start()
            if kind == "other":
                unclosed = f"This {value} is never closed."
                stray = f"A formula cannot hold {value!r}. Put an odd column name in backticks: `pay ($)`."
                raise error_at(unclosed if value in "`'\"" else stray, self.text, at)
            if kind in ("odd", "string"):
                value = re.sub(r"\\([\\`'\"])", r"\1", value[1:-1])
            if kind != "space":
                tokens.append(Token(kind, "^" if (kind, value) == ("sign", "**") else value, at))
        return tokens

    def sees(self, sign: str, ahead: int = 0) -> bool:
        return len(self.tokens) > ahead and self.tokens[-1 - ahead][:2] == ("sign", sign)

    def takes(self, sign: str) -> bool:
        return self.sees(sign) and bool(self.tokens.pop())

    def finish(self) -> None:
        if self.tokens[-1].kind != "end":
            raise self._unexpected()

    def _unexpected(self) -> FormulaError:
        kind, value, at = self.tokens[-1]
        if value in ("and", "or", "not"):
            message = "Write &, | and ! in place of and, or and not."
        elif kind != "sign":
            message = f"An operator, such as +, is missing before {value}. A name with spaces goes in backticks."
        else:
            hints = {
                "=": " Compare with ==; a formula is written y ~ x.",
                ")": " It closes no bracket.",
                ",": " Join terms with +.",
            }
            message = f"Unexpected {value}.{hints.get(value, '')}"
        return error_at(message, self.text, at)

    def expression(self, binding: int = 0) -> Node:
        self.nesting += 1
        if self.nesting > limits.FORMULA_DEPTH:
            raise error_at(_TOO_DEEP, self.text, self.tokens[-1].at)
        left = self._operand()
        while (token := self.tokens[-1]).kind == "sign" and _BINDING.get(token.value, 0) > binding:
            sign = token.value
            if sign in "+-":
                left = self._sum(left)
                continue
            self.tokens.pop()
            right = self.expression(_BINDING[sign] - (sign == "^"))
            text = (sign if sign in _UNSPACED else f" {sign} ").join((left.text, right.text))
            left = self._node("binary", sign, text, (left, right), token.at)
        self.nesting -= 1
        return left

    def _sum(self, first: Node) -> Node:
        """One flat node, so that a formula of thousands of terms is not thousands deep."""
        signs, arguments, words = ["+"], [first], [first.text]
        while self.sees("+") or self.sees("-"):
            signs.append(self.tokens.pop().value)
            arguments.append(self.expression(_BINDING["+"]))
            words += signs[-1], arguments[-1].text
        return self._node("sum", "".join(signs), " ".join(words), tuple(arguments), first.at)

    def _operand(self) -> Node:
        kind, value, at = self.tokens.pop()
        if kind == "number" or (kind, value) == ("name", "Inf"):
            return Node("number", value, number_text(float(value)), at=at)
        if kind == "string":
            return Node("string", value, quoted(value, '"'), at=at)
        if kind == "name" and value == ".":
            return Node("dot", value, value, at=at)
        if kind == "name" and value in TRUTHS:
            return Node("truth", value.upper(), value.upper(), at=at)
        if kind == "name" and self.takes("("):
            return self._call(value, at)
        if kind in ("name", "odd"):
            return column(value, at)
        if value in _PREFIX_BINDING:
            inner = self.expression(_PREFIX_BINDING[value])
            return self._node("unary", value, value + inner.text, (inner,), at)
        if value == "(":
            inner = self.expression()
            self._close(at)
            return self._node("group", value, f"({inner.text})", (inner,), at)
        place = "at the end" if kind == "end" else f"before {value}"
        raise error_at(f"A column name or a value is missing {place}.", self.text, at)

    def _call(self, typed: str, at: int) -> Node:
        given: list[tuple[str | None, Node]] = []
        while not self.sees(")") and (not given or self.takes(",")):
            name = None
            if self.tokens[-1].kind == "name" and self.sees("=", ahead=1):
                name = self.tokens.pop().value
                self.tokens.pop()
            given.append((name, self.expression()))
        self._close(at + len(typed))
        try:
            function, inputs, options = bind(typed, given)
        except FormulaError as error:
            raise error_at(str(error), self.text, at) from None
        words = ", ".join(f"{name} = {node.text}" if name else node.text for name, node in given)
        call = self._node("call", function, f"{typed}({words})", inputs, at)
        call.options.update(options)
        return call

    def _close(self, opened_at: int) -> None:
        if self.tokens[-1].kind == "end":
            raise error_at("This bracket is never closed: a ) is missing.", self.text, opened_at)
        if not self.takes(")"):
            raise self._unexpected()

    def _node(self, kind: Kind, value: str, text: str, arguments: tuple[Node, ...], at: int) -> Node:
        depth = 1 + max(argument.depth for argument in arguments)
        if depth > limits.FORMULA_DEPTH:
            raise error_at(_TOO_DEEP, self.text, at)
        return Node(kind, value, text, arguments, at, depth)
