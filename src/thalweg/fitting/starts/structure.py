"""A curve's nonlinear parameters: the order and rules by which to draw them, and how they belong together."""

from thalweg.expr.graph import POINTS, Node, bits
from thalweg.fitting.curve import Curve
from thalweg.fitting.starts.rules import Kind, Rule, paths_to, response_rules, site_rules

MAX_RULES = 3
POSITIONS = (Kind.POSITION, Kind.EDGE)


class Structure:
    """Parameters are known here by their index in the solver's order.

    `rules` is in drawing order, and is empty for a parameter whose role is unclear. A `feature` is a set of
    parameters drawn around the same place in the data, such as a peak's position and width. A `term` is
    the set that one linear parameter multiplies.
    """

    def __init__(self, curve: Curve) -> None:
        self._index = {number: index for index, number in enumerate(curve.numbers)}
        self.rules: dict[int, list[Rule]] = {}
        self._put_in_order(curve)
        self.features = self._features()
        terms = (self._indices(slope.parameters) for slope in curve.slopes[: curve.n_linear])
        self.terms = [term for term in dict.fromkeys(terms) if term]
        self.scales = [index for index, rules in self.rules.items() if rules and _is_scale(rules)]
        self.breaks = {index: rule for index, rules in self.rules.items() for rule in rules if rule.breaks}
        self.frequencies = [
            (k, rule) for k, rules in self.rules.items() for rule in rules if rule.kind is Kind.FREQUENCY
        ]

    def kind(self, index: int) -> Kind | None:
        return self.rules[index][0].kind if self.rules[index] else None

    def _put_in_order(self, curve: Curve) -> None:
        paths = {parameter: list(paths_to(curve.model, parameter)) for parameter in curve.free[curve.n_linear :]}
        known = placed = 0

        def rules_of(parameter: Node) -> list[Rule]:
            sites = [rule for path in paths[parameter] for rule in site_rules(path, parameter, known, placed)]
            whole = [rule for path in paths[parameter] for rule in response_rules(path, parameter, known)]
            distinct = {(rule.kind, rule.solution, rule.reference, rule.breaks): rule for rule in sites + whole[:1]}
            return sorted(distinct.values(), key=_weakness)

        while paths:
            options = {parameter: rules_of(parameter) for parameter in paths}
            best = min(_weakness(rules[0]) if rules else 9 for rules in options.values())
            ready = [parameter for parameter, rules in options.items() if (_weakness(rules[0]) if rules else 9) == best]
            # Those that share a sum must see each other, so only the unrelated are drawn in one sweep.
            related = 0
            for parameter in ready:
                if parameter.parameters & related:
                    continue
                rules = rules_of(parameter)
                self.rules[curve.index_of[parameter]] = [rule for rule in rules if _weakness(rule) <= best + 3][
                    :MAX_RULES
                ]
                known |= parameter.parameters
                placed |= parameter.parameters if rules and rules[0].kind is Kind.POSITION else 0
                related |= _neighbours(paths.pop(parameter))

    def _features(self) -> list[tuple[int, ...]]:
        groups = {index: {index} for index in self.rules}
        for index, rules in self.rules.items():
            if rules and rules[0].kind is not Kind.RESPONSE:
                needed = self._indices(rules[0].needs)
                # A width that several positions share ties none of them together.
                if rules[0].kind is Kind.POSITION:
                    needed = tuple(k for k in needed if Kind.POSITION not in map(self.kind, groups[k]))
                merged = groups[index].union(*(groups[k] for k in needed))
                groups |= dict.fromkeys(merged, merged)
        return list(dict.fromkeys(tuple(sorted(group)) for group in groups.values()))

    def _indices(self, mask: int) -> tuple[int, ...]:
        return tuple(sorted(self._index[number] for number in bits(mask)))


def _neighbours(paths: list[list[tuple[Node, int]]]) -> int:
    """The parameters in the same term of the outermost sum."""
    mask = 0
    for path in paths:
        inner = [node for node, _ in path if node.operation not in ("add", "subtract")]
        mask |= inner[-1].parameters if inner else -1
    return mask


def _weakness(rule: Rule) -> int:
    if rule.kind in POSITIONS:
        return 0
    if rule.kind is Kind.BALANCE and POINTS not in (rule.term.shape, rule.reference.shape):
        return 3
    return {Kind.EXPONENT: 2, Kind.RESPONSE: 4}.get(rule.kind, 1)


def _is_scale(rules: list[Rule]) -> bool:
    return rules[0].is_scale and (rules[0].kind not in POSITIONS or rules[0].term.operation == "power")
