"""Exact derivatives as further nodes, and the parameters in which a model is linear."""

from collections import defaultdict
from collections.abc import Sequence

from thalweg.expr import arrays
from thalweg.expr.graph import POINTS, SCALAR, Node, beneath
from thalweg.expr.operations import OPERATIONS, Role


def derivatives(output: Node, parameters: Sequence[Node], seed: Node | None = None) -> list[Node]:
    """The derivative of `output` in each parameter, all from one reverse sweep.

    Each of a curve's points keeps its own derivative. An array's elements are added up, weighted by `seed`.
    """
    graph = output.graph
    adjoints = {output: seed or graph.constant(1)}
    pieces: dict[Node, list[tuple[Node, arrays.Index]]] = defaultdict(list)

    def add(node: Node, term: Node) -> None:
        adjoints[node] = adjoints[node] + term if node in adjoints else term

    for node in reversed(beneath([output])):
        if node in pieces:
            add(node, arrays.assemble(pieces[node], arrays.size_of(node)))
        if node not in adjoints or not node.args or not node.parameters:
            continue
        if node.operation == "take":
            pieces[node.args[0]].append((arrays.spread(adjoints[node], arrays.size_of(node)), node.label))
            continue
        for arg, term in zip(
            node.args, arrays.ADJOINTS.get(node.operation, _elementwise)(node, adjoints[node]), strict=True
        ):
            if arg.parameters and term.constant != 0:
                add(arg, term)
    return [adjoints.get(parameter) or graph.constant(0) for parameter in parameters]


def _elementwise(node: Node, adjoint: Node) -> list[Node]:
    terms, zero = [], node.graph.constant(0)
    for arg, partial in zip(node.args, OPERATIONS[node.operation].partials(node, *node.args), strict=True):
        partial = partial if isinstance(partial, Node) else node.graph.constant(partial)
        term = _chain(adjoint, partial) if arg.parameters and partial.constant != 0 else zero
        is_broadcast = arg.shape == SCALAR and node.shape not in (SCALAR, POINTS)
        terms.append(_summed(term, arrays.size_of(node)) if is_broadcast else term)
    return terms


def _summed(term: Node, size: int) -> Node:
    scalar, array = _factors(term)
    return scalar.apply("chain", arrays.total(array, size))


def _chain(adjoint: Node, partial: Node) -> Node:
    """The product, with its scalar factors gathered so that they cost one pass over the points at most."""
    (scalar, array), (other_scalar, other_array) = _factors(adjoint), _factors(partial)
    return scalar.apply("chain", other_scalar) * array.apply("chain", other_array)


def _factors(node: Node) -> tuple[Node, Node]:
    one = node.graph.constant(1)
    if node.shape == SCALAR:
        return node, one
    if node.operation == "negative":
        scalar, array = _factors(node.args[0])
        return -scalar, array
    if node.operation in ("multiply", "chain"):
        for scalar, array in (node.args, node.args[::-1]):
            if scalar.shape == SCALAR:
                return scalar, array
    return one, node


def parameters_under(output: Node, *roles: Role) -> int:
    """A mask of the parameters that pass through an operation with one of these roles."""
    mask = 0
    for node in beneath([output]):
        if node.args and OPERATIONS[node.operation].role in roles:
            mask |= node.parameters
        elif node.operation == "where" and Role.JUMP in roles:
            mask |= node.args[0].parameters
    return mask


def linear_parameters(output: Node, parameters: Sequence[Node]) -> list[Node]:
    """A large set of parameters in which `output` is jointly linear, in their given order."""
    rough = parameters_under(output, Role.KINK, Role.JUMP)
    entangled = {
        parameter: slope.parameters
        for parameter, slope in zip(parameters, derivatives(output, parameters), strict=True)
        if not parameter.parameters & (slope.parameters | rough)
    }
    candidates = sum(parameter.parameters for parameter in entangled)
    depth = {output: 0}
    for node in reversed(beneath([output])):
        for arg in node.args:
            depth[arg] = max(depth.get(arg, 0), depth[node] + 1)

    # Of two factors only one can be linear: prefer the one with fewer rivals, then the outer one.
    chosen = 0
    for parameter in sorted(entangled, key=lambda p: ((entangled[p] & candidates).bit_count(), depth.get(p, 0))):
        if not entangled[parameter] & chosen:
            chosen |= parameter.parameters
    return [parameter for parameter in parameters if parameter.parameters & chosen]
