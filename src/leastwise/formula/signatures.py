"""The functions that a formula may call, and the checking of their arguments."""

from dataclasses import dataclass, field
from itertools import pairwise

from leastwise import limits
from leastwise.errors import FormulaError, suggestion
from leastwise.formula.syntax import Constant, Node


@dataclass(frozen=True)
class Signature:
    """`inputs` are computed from the data (None for any number). `options` are constants, with defaults."""

    inputs: tuple[str, ...] | None = ("x",)
    options: dict[str, Constant] = field(default_factory=dict)


_PLAIN = "log2 log10 log1p exp sqrt abs sin cos I offset mean sd is.na"
SIGNATURES = {
    **dict.fromkeys(_PLAIN.split(), Signature()),
    **dict.fromkeys(("pmin", "pmax", "c"), Signature(None)),
    "log": Signature(options={"base": None}),
    "ifelse": Signature(("test", "yes", "no")),
    "factor": Signature(options={"levels": None}),
    "lump": Signature(options={"min": 5.0}),
    "relevel": Signature(options={"ref": None}),
    "cut": Signature(options={"breaks": None, "labels": None, "include.lowest": False, "right": True}),
    "scale": Signature(options={"center": True, "scale": True}),
    "poly": Signature(options={"degree": 1.0, "raw": False}),
    "ns": Signature(options={"df": None, "knots": None}),
    "bs": Signature(options={"df": None, "knots": None, "degree": 3.0}),
}
_NUMPY = "log log2 log10 log1p exp sqrt abs sin cos"
ALIASES = {"as.factor": "factor", "C": "factor", **{f"np.{name}": name for name in _NUMPY.split()}}


def bind(typed: str, given: list[tuple[str | None, Node]]) -> tuple[str, tuple[Node, ...], dict[str, Constant]]:
    """A call's function, inputs and options. As in R, named arguments are placed first."""
    function = ALIASES.get(typed, typed)
    if function not in SIGNATURES:
        raise FormulaError(f"There is no function {typed!r}. {suggestion(typed, SIGNATURES)}")
    signature = SIGNATURES[function]
    if signature.inputs is None:
        if not given or any(name for name, _ in given):
            raise FormulaError(f"{typed}() takes one or more values, without names.")
        return function, tuple(node for _, node in given), {}
    parameters = [*signature.inputs, *signature.options]
    bound: dict[str, Node] = {}
    for name, node in given:
        if name is not None:
            if name not in parameters or name in bound:
                raise FormulaError(f"{typed}() takes {', '.join(parameters)}, each once, and not {name}=.")
            bound[name] = node
    unnamed = [node for name, node in given if name is None]
    unfilled = [name for name in parameters if name not in bound]
    bound.update(zip(unfilled, unnamed, strict=False))
    if len(unnamed) > len(unfilled) or any(name not in bound for name in signature.inputs):
        raise FormulaError(f"{typed}() is called as {typed}({', '.join(parameters)}).")
    options = {name: constant(bound[name]) if name in bound else default for name, default in signature.options.items()}
    for name, value in options.items():
        _check_option(function, name, value)
    if function == "cut":
        _check_cut(options["breaks"], options["labels"])
    return function, tuple(bound[name] for name in signature.inputs), options


def constant(node: Node) -> Constant:
    if node.kind == "number":
        return float(node.value)
    if node.kind == "string":
        return node.value
    if node.kind == "truth" or node.text in ("T", "F"):
        return node.text.startswith("T")
    if node.kind == "unary" and node.value == "-" and node.arguments[0].kind == "number":
        return -float(node.arguments[0].value)
    if node.calls("c"):
        return tuple(item for argument in node.arguments for item in as_tuple(constant(argument)))
    raise FormulaError(f"A fixed value, such as 3, 'a' or c(1, 2), is needed in place of {node.text}.")


def as_tuple(value: Constant) -> tuple[float | str, ...]:
    return value if isinstance(value, tuple) else () if value is None else (value,)


def _check_option(function: str, name: str, value: Constant) -> None:
    values = as_tuple(value)
    numbers = [item for item in values if isinstance(item, float)]
    single = value if isinstance(value, float) else None
    if name in ("degree", "df"):
        wanted = f"a whole number from 1 to {limits.BASIS_DEGREE}"
        fine = value is None or single in range(1, limits.BASIS_DEGREE + 1)
    elif name == "min":
        wanted, fine = "a whole number of rows", single is not None and single >= 1 and single.is_integer()
    elif name == "base":
        wanted, fine = "a positive number", value is None or (single is not None and 0 < single != 1)
    elif name == "ref":
        wanted, fine = "one level, as in ref='a'", len(values) == 1 and not isinstance(value, tuple)
    elif name == "knots":
        wanted = f"at most {limits.BASIS_DEGREE} numbers, as in c(10, 20)"
        fine = len(values) == len(numbers) <= limits.BASIS_DEGREE
    elif name == "breaks":
        wanted, fine = "two or more different numbers, as in c(0, 10, 20)", len(values) == len(numbers) > 1
        fine = fine and all(low < high for low, high in pairwise(sorted(numbers)))
    elif name in ("levels", "labels"):
        wanted, fine = "values that all differ", len(set(values)) == len(values)
    else:
        wanted, fine = "TRUE or FALSE", isinstance(value, bool)
    if not fine:
        raise FormulaError(f"In {function}(), {name} must be {wanted}.")


def _check_cut(breaks: Constant, labels: Constant) -> None:
    if labels is not None and len(as_tuple(labels)) != len(as_tuple(breaks)) - 1:
        raise FormulaError("cut() needs one label fewer than it has breaks.")
