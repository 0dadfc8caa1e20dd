"""Lays a graph out as a tape: a list of instructions that the engine runs over blocks of points.

Memory holds the scalars (parameters, givens, constants, intermediate values) and then the registers, each
one block long. Operands are offsets into it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, auto

from thalweg.expr.graph import SCALAR, Graph, Node, beneath, rewrite
from thalweg.expr.operations import OPERATIONS

BLOCK = 256
REGISTER = BLOCK + 8  # the padding keeps registers from sharing cache sets
# These have no edge or step that a last digit could cross, so among them a reciprocal may replace a division.
_FORGIVING = ("add", "subtract", "multiply", "divide", "chain", "negative", "exp", "sin", "cos", "tanh", "erf", "erfc")


class Opcode(IntEnum):
    """Those named after an operation run it in the engine's own loops; UFUNC borrows NumPy's or SciPy's."""

    UFUNC = auto()
    LOAD = auto()
    FILL = auto()
    AFFINE = auto()
    ADD = auto()
    SUBTRACT = auto()
    MULTIPLY = auto()
    DIVIDE = auto()
    CHAIN = auto()
    WHERE = auto()
    LESS = auto()
    LESS_EQUAL = auto()
    EQUAL = auto()
    NOT_EQUAL = auto()
    EXP = auto()
    LOG = auto()
    POWER = auto()
    SIN = auto()
    COS = auto()
    TANH = auto()
    ERF = auto()
    FADDEEVA_IMAG = auto()
    # Only tapes of whole arrays have these.
    SUM = auto()
    GATHER = auto()
    CLEAR = auto()
    ACCUMULATE = auto()
    SCATTER = auto()
    MATRIX_TIMES = auto()
    TRANSPOSE_TIMES = auto()

    @classmethod
    def for_operation(cls, name: str) -> "Opcode":
        return cls.__members__.get(name.upper(), cls.UFUNC)


@dataclass(frozen=True)
class Instruction:
    opcode: Opcode
    target: int
    operands: tuple[int, ...]
    operation: str = ""
    length: int = 0  # zero in a tape over blocks of points
    table: bytes = b""  # positions to gather from or scatter to


@dataclass(frozen=True)
class Tape:
    """`setup` runs once for each point in parameter space, and `body` once for each block of data.

    The first `stage_ends[k]` instructions of the body give the outputs of the stages up to k.
    """

    setup: list[Instruction]
    body: list[Instruction]
    stage_ends: list[int]
    outputs: list[int]
    constants: list[float]  # stored after the inputs
    n_scalars: int
    size: int


def lay_out(stages: Sequence[Sequence[Node]], inputs: Sequence[Node], columns: Sequence[Node]) -> Tape:
    """The tape for these outputs. `columns` are the nodes that the rows of the data matrix hold."""
    outputs = [output for stage in stages for output in stage]
    graph = Graph()
    leaves = {node: graph.given(number) for number, node in enumerate(inputs)}
    leaves |= {node: graph.column(row) for row, node in enumerate(columns)}
    leaves |= {node: graph.constant(node.label) for node in beneath(outputs) if node.operation == "constant"}
    outputs = rewrite(outputs, leaves, lowered)
    if all(node.operation in _FORGIVING for node in beneath(outputs) if node.args and node.shape != SCALAR):
        outputs = rewrite(outputs, {}, _without_division)
    forms = iter(outputs)
    return _Layout([[next(forms) for _ in stage] for stage in stages], len(inputs)).tape()


def lowered(name: str, *args: Node) -> Node:
    """The operation in the forms that run fastest."""
    if (expansion := OPERATIONS[name].expansion) is not None:
        return expansion(*args)
    if name == "negative" and args[0].shape == SCALAR:
        return args[0] * -1
    if name == "power" and (exponent := args[1].constant) is not None and abs(exponent) <= 16:
        if exponent % 1 == 0:
            return _whole_power(args[0], int(exponent))
        if exponent % 1 == 0.5:
            return _whole_power(args[0].apply("sqrt"), int(2 * exponent))
    return args[0].graph.apply(name, *args)


def _without_division(name: str, *args: Node) -> Node:
    if name == "divide" and args[0].shape != args[1].shape == SCALAR:
        return args[0] * (1 / args[1])
    return args[0].graph.apply(name, *args)


def _whole_power(base: Node, exponent: int) -> Node:
    if exponent < 0:
        return 1 / _whole_power(base, -exponent)
    if exponent == 1:
        return base
    return _whole_power(base, exponent // 2) * _whole_power(base, exponent - exponent // 2)


def as_affine(node: Node) -> tuple[Node, Node, Node] | None:
    """(array, factor, shift) if the node is exactly array*factor + shift with scalar factor and shift."""
    constant, first, last = node.graph.constant, node.args[0], node.args[-1]
    if node.operation == "negative":
        return first, constant(-1), constant(0)
    if first.shape == last.shape or len(node.args) != 2:
        return None
    array, scalar = (first, last) if last.shape == SCALAR else (last, first)
    if node.operation == "multiply":
        return array, scalar, constant(0)
    if node.operation == "add":
        return array, constant(1), scalar
    if node.operation == "subtract":
        return (array, constant(1), scalar * -1) if array is first else (array, constant(-1), scalar)
    return None


def _affine_forms(outputs: Sequence[Node]) -> dict[Node, tuple[Node, Node, Node]]:
    """A product and a further sign or shift become one instruction, which rounds as the two would."""
    forms: dict[Node, tuple[Node, Node, Node]] = {}
    for node in beneath(outputs):
        if node.args and node.shape != SCALAR and (form := as_affine(node)):
            inner = forms.get(form[0])
            if inner and inner[2].constant == 0 and {inner[1].constant, form[1].constant} & {1, -1}:
                form = inner[0], inner[1] * form[1], form[2]
            forms[node] = form
    return forms


class _Layout:
    def __init__(self, stages: list[list[Node]], n_inputs: int) -> None:
        self.outputs = [output for stage in stages for output in stage]
        self.n_inputs = n_inputs
        self.arrays: list[Node] = []
        self.affine = _affine_forms(self.outputs)
        self.stage_ends = []
        for stage in stages:
            done = set(self.arrays)
            self.arrays += [node for node in self.arrays_beneath(stage) if node not in done]
            self.stage_ends.append(len(self.arrays))
        self.setup: list[Instruction] = []
        self.offsets: dict[Node, int] = {}
        self.filled: dict[Node, int] = {}
        self.spare: list[int] = []
        self.size = 0

    def operands(self, node: Node) -> Sequence[Node]:
        return self.affine.get(node, node.args)

    def arrays_beneath(self, outputs: list[Node]) -> list[Node]:
        nodes, needed = beneath(outputs), set(outputs)
        for node in reversed(nodes):
            needed.update(self.operands(node) if node in needed else ())
        return [node for node in nodes if node in needed and node.shape != SCALAR]

    def tape(self) -> Tape:
        constants = self.place_scalars()
        n_scalars = self.size
        last_user = {arg: node for node in self.arrays for arg in self.operands(node) if arg.shape != SCALAR}
        kept = set(self.outputs)
        body = []
        for node in self.arrays:
            # The target is taken before the operands are freed: loops vectorize only if they do not overlap.
            self.offsets[node] = self.spare.pop() if self.spare else self.new_register()
            body.append(self.instruction(node))
            spent = [arg for arg in dict.fromkeys(self.operands(node)) if last_user.get(arg) is node]
            self.spare += [self.offsets[arg] for arg in spent if arg not in kept]
        outputs = [self.register(output) for output in self.outputs]
        return Tape(self.setup, body, self.stage_ends, outputs, constants, n_scalars, self.size)

    def place_scalars(self) -> list[float]:
        used = [*self.outputs, *(arg for node in self.arrays for arg in self.operands(node))]
        scalars = beneath(node for node in used if node.shape == SCALAR)
        constants = [node for node in scalars if node.operation == "constant"]
        computed = [node for node in scalars if node.args]
        self.offsets |= {node: node.label for node in scalars if node.operation == "given"}
        self.offsets |= {node: offset for offset, node in enumerate(constants + computed, self.n_inputs)}
        self.setup += [self.instruction(node) for node in computed]
        self.size = -(-(self.n_inputs + len(constants) + len(computed)) // 8) * 8
        return [node.label for node in constants]

    def instruction(self, node: Node) -> Instruction:
        target = self.offsets[node]
        if node.operation == "column":
            return Instruction(Opcode.LOAD, target, (node.label,))
        if node in self.affine:
            return Instruction(Opcode.AFFINE, target, tuple(self.offsets[part] for part in self.affine[node]))
        opcode = Opcode.for_operation(node.operation)
        operands = tuple(self.offsets[arg] if node.shape == SCALAR else self.register(arg) for arg in node.args)
        return Instruction(opcode, target, operands, node.operation)

    def register(self, node: Node) -> int:
        """Where the node stands as a whole block; a scalar is spread over a register of its own."""
        if node.shape != SCALAR:
            return self.offsets[node]
        if node not in self.filled:
            self.filled[node] = self.new_register()
            self.setup.append(Instruction(Opcode.FILL, self.filled[node], (self.offsets[node],)))
        return self.filled[node]

    def new_register(self) -> int:
        self.size += REGISTER
        return self.size - REGISTER
