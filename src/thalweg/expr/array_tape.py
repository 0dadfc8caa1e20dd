"""Lays out a graph of whole arrays as a tape, in which each instruction has its own length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from thalweg.expr.arrays import size_of, spread
from thalweg.expr.graph import SCALAR, Node, beneath
from thalweg.expr.operations import OPERATIONS
from thalweg.expr.tape import Instruction, Opcode, as_affine, lowered

ON_VECTOR = 2  # the bit of a node's `parameters` for the vector that a Hessian or a Jacobian multiplies


@dataclass(frozen=True)
class ArrayTape:
    """`setup` depends only on the data. The first `stage_ends[k]` instructions of the body give output k.

    Those from `first_with_vector` on can run again for another vector at the same point.
    """

    setup: list[Instruction]
    body: list[Instruction]
    stage_ends: list[int]
    first_with_vector: int
    outputs: list[int]
    places: dict[Node, int]  # of the leaves, which come first in memory
    n_leaf_words: int
    size: int


def lay_out_arrays(outputs: Sequence[Node], leaves: Sequence[Node]) -> ArrayTape:
    """Memory begins with these leaves, in order."""
    forms: dict[Node, Node] = {}
    for node in beneath(outputs):
        forms[node] = _fastest_form(node, tuple(forms[arg] for arg in node.args))
    return _Layout([forms[output] for output in outputs], leaves).tape()


def _fastest_form(node: Node, args: tuple[Node, ...]) -> Node:
    if node.operation not in OPERATIONS:
        return node.graph.node(node.operation, args, node.label, node.shape) if args else node
    if node.operation == "divide" and args[1].shape == SCALAR != args[0].shape:
        return args[0] * (1 / args[1])
    return lowered(node.operation, *args)


def _is_view(node: Node) -> bool:
    return node.operation == "take" and isinstance(node.label, int)


class _Layout:
    def __init__(self, outputs: list[Node], leaves: Sequence[Node]) -> None:
        self.outputs, self.leaves = outputs, leaves
        self.forms: dict[Node, tuple[Opcode, tuple[Node, ...]]] = {}
        self.order: list[Node] = []
        self.stage_ends = []
        done: set[Node] = set()
        for output in outputs:
            first = len(self.order)
            for node in beneath([output], done):
                self._schedule(node, done)
            self.order[first:] = sorted(self.order[first:], key=lambda node: node.parameters & ON_VECTOR)
            self.stage_ends.append(len(self.order))
        self.offsets: dict[Node, int] = {}
        self.spare: dict[int, list[int]] = defaultdict(list)
        self.size = 0

    def _schedule(self, node: Node, done: set[Node]) -> None:
        """An instruction may need helpers that the graph does not have, such as a scalar spread over an array."""
        if node in done:
            return
        done.add(node)
        self.forms[node] = _form(node)
        for operand in self.forms[node][1]:
            self._schedule(operand, done)
        self.order.append(node)

    def tape(self) -> ArrayTape:
        for leaf in dict.fromkeys((*self.leaves, *(node for node in self.order if not node.args))):
            self.offsets[leaf], self.size = self.size, self.size + size_of(leaf)
        places, n_leaf_words = dict(self.offsets), self.size
        owners: dict[Node, Node] = {}
        for node in self.order:
            owners[node] = owners[node.args[0]] if _is_view(node) else node
        last_user = {owners[operand]: node for node in self.order for operand in self.forms[node][1]}
        kept = {owners[output] for output in self.outputs}
        with_vector = [node for node in self.order if node.parameters & ON_VECTOR]
        kept |= {owners[arg] for node in with_vector for arg in self.forms[node][1] if not arg.parameters & ON_VECTOR}
        setup: list[Instruction] = []
        body: list[Instruction] = []
        body_ends = [0]
        for node in self.order:
            if _is_view(node):
                self.offsets[node] = self.offsets[node.args[0]] + node.label
            elif node.args:
                self.offsets[node] = self._room_for(node)
                (body if node.parameters else setup).extend(self._instructions(node))
            for owner in {owners[operand]: None for operand in self.forms[node][1]}:
                if (
                    last_user[owner] is node
                    and owner.args
                    and owner.parameters
                    and owner not in kept
                    and not _is_view(node)
                ):
                    self.spare[size_of(owner)].append(self.offsets[owner])
            body_ends.append(len(body))
        outputs = [self.offsets[output] for output in self.outputs]
        stage_ends = [body_ends[end] for end in self.stage_ends]
        first_with_vector = body_ends[len(self.order) - len(with_vector)]
        return ArrayTape(setup, body, stage_ends, first_with_vector, outputs, places, n_leaf_words, self.size)

    def _room_for(self, node: Node) -> int:
        size = size_of(node)
        if node.parameters and self.spare[size]:
            return self.spare[size].pop()
        first = self.size if size < 8 else -(-self.size // 8) * 8  # whole cache lines
        self.size = first + size
        return first

    def _instructions(self, node: Node) -> list[Instruction]:
        (opcode, operands), target, size = self.forms[node], self.offsets[node], size_of(node)
        offsets = tuple(self.offsets[operand] for operand in operands)
        if opcode is Opcode.GATHER:
            return [Instruction(opcode, target, offsets, length=size, table=node.label)]
        if opcode is Opcode.SUM:
            return [Instruction(opcode, target, offsets, length=size_of(operands[0]))]
        if opcode in (Opcode.MATRIX_TIMES, Opcode.TRANSPOSE_TIMES):
            return [Instruction(opcode, target, (*offsets, node.label[1]), length=node.label[0])]
        if opcode is not Opcode.CLEAR:
            return [Instruction(opcode, target, offsets, node.operation, size)]
        instructions = [Instruction(opcode, target, (), length=size)]
        for piece, offset, index in zip(operands, offsets, node.label, strict=True):
            if isinstance(index, int):
                instructions.append(Instruction(Opcode.ACCUMULATE, target + index, (offset,), length=size_of(piece)))
            else:
                instructions.append(Instruction(Opcode.SCATTER, target, (offset,), length=size_of(piece), table=index))
        return instructions


def _form(node: Node) -> tuple[Opcode, tuple[Node, ...]]:
    """The opcode, and the nodes that it reads."""
    if node.operation == "matrix_times":
        return Opcode.TRANSPOSE_TIMES if node.label[2] else Opcode.MATRIX_TIMES, node.args
    if node.operation not in OPERATIONS:
        opcodes = {"take": Opcode.GATHER, "sum": Opcode.SUM, "assemble": Opcode.CLEAR}
        return opcodes.get(node.operation, Opcode.FILL), node.args
    if affine := as_affine(node):
        return Opcode.AFFINE, affine
    return Opcode.for_operation(node.operation), tuple(spread(arg, size_of(node)) for arg in node.args)
