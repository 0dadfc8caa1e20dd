"""The library's messages in the command's words: options for its arguments, and names for the places in x."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from thalweg.errors import InputError

# Whole phrases, since a column or a parameter may have the name of any argument.
PHRASES = {
    "so it needs by= to say": "so it needs --by, or several files, to say",
    "shared ties parameters": "--shared ties parameters",
    "parameters with fixed=.": "parameters with --fixed.",
    "name it in start or bounds.": "name it in --start or --bounds.",
    "or give a start or bounds.": "or give a --start or --bounds.",
    'Try search="global", or a better start.': "Try --search global, or a better --start.",
    'search="local" needs a start': "--search local needs a --start",
    "or leave search unset.": "or leave --search out.",
    'so search cannot be "local".': "so --search cannot be local.",
    "Give sigma (standard deviations) or weights (": "Give --sigma (standard deviations) or --weights (",
    "takes neither sigma nor weights.": "takes neither --sigma nor --weights.",
    "so it takes no loss.": "so it takes no --loss.",
    "Give sigma or weights.": "Give --sigma or --weights.",
    "Add data, or give sigma.": "Add data, or give --sigma.",
    'with sigma, weights or noise="poisson",': "with --sigma, --weights or --noise poisson,",
    'loss="huber" limits their pull, and sigma': "--loss huber limits their pull, and --sigma",
    "give weights=1/sigma**2 instead.": "give --weights a column of 1/sigma^2 instead.",
    "so a prediction band needs sigma= for the new ones.": "so that of new ones is unknown. Leave --band out.",
    " result.band(x) gives their values.": " thalweg predict --band gives their values.",
    "For another, pass pandas.read_excel(path, sheet) as data.": "For another, save it as a file of its own.",
    "Keep to_dict() or to_csv() instead.": "Use --json or --csv instead.",
    "Give its function too: tw.load(path, model=function).": "Predict in Python, with tw.load(path, model=function).",
    " s of max_time ran out": " s of --max-time ran out",
    "Raise max_evals.": "Raise --max-evals.",
    "raise max_evals.": "raise --max-evals.",
    "iterations. Raise max_iter.": "iterations. Try another --solver.",
    "Raise max_iter": "Go on from these values with --start",
    'use method="global".': "use --method global.",
    'Use method="lbfgs" or "cg",': "Use --method lbfgs or cg,",
    'Use method="de".': "Use --method de.",
    'or use method="ga".': "or use --method ga.",
    'method="lm" needs the residuals': "--method lm needs the residuals",
    "are summed: use tw.least_squares.": "are summed: use thalweg fit.",
    ", or settings such as tw.LBFGS(memory=5), not": ", not",
    ", or a NumPy generator, not": ", not",
    'solver is "auto" or a method of tw.minimize, whose': "--solver is auto or a method of minimize, whose",
    'solver="lm" takes at most': "--solver lm takes at most",
    ', use solver="lm" and n_init.': ", train in Python, with n_init.",
    "Each of hidden_layer_sizes": "Each size in --hidden",
    "Choose smaller hidden_layer_sizes.": "Choose a smaller --hidden.",
}
_OPTIONS = {
    "max_time": "--max-time", "max_evals": "--max-evals", "rng": "--seed", "random_state": "--seed",
    "ranges": "--range", "start": "--start", "bounds": "--bounds", "fixed": "--fixed", "sigma": "--sigma",
    "weights": "--weights", "noise": "--noise", "loss": "--loss", "by": "--by", "shared": "--shared",
    "method": "--method", "workers": "--workers", "target": "--target", "params": "--params",
    "activation": "--activation", "solver": "--solver",
}  # fmt: skip
# A refusal begins with the argument's name, in our form or in scikit-learn's.
_REFUSAL = re.compile(r"""^(\w+)(?= must (?:be|name) | names ['"]| gives )|^The '(\w+)' parameter of MLP\w+""")
_QUOTED_OR_PHRASE = re.compile("|".join([r"(?<!\w)'[^'\n]*'(?!\w)", "`[^`\n]*`", *map(re.escape, PHRASES)]))


def reworded(text: str) -> str:
    """Users' text in quotes or backticks stays as it is."""
    if "\n" in text:  # it shows a formula, with a mark under the fault
        return text
    text = _REFUSAL.sub(lambda found: _OPTIONS.get(found[1] or found[2], found[0]), text)
    return _QUOTED_OR_PHRASE.sub(lambda found: PHRASES.get(found[0], found[0]), text)


def reworded_report(report: Any) -> Any:
    verdicts, notes = list(map(reworded, report.verdicts)), list(map(reworded, report.notes))
    return report._replace(outcome=reworded(report.outcome), verdicts=verdicts, notes=notes)


def reworded_fields(fit: dict[str, Any]) -> dict[str, Any]:
    """Of the `to_dict` of a fit, or of groups."""
    changes = {
        "message": reworded,
        "notes": lambda notes: list(map(reworded, notes)),
        "verdicts": lambda verdicts: [one | {"text": reworded(one["text"])} for one in verdicts],
        "groups": lambda groups: list(map(reworded_fields, groups)),
    }
    return {key: changes[key](value) if key in changes else value for key, value in fit.items()}


@contextmanager
def naming(names: Sequence[str]) -> Iterator[None]:
    """An error about x[1] gets the name of that variable."""
    try:
        yield
    except InputError as error:
        place = r"^(The bounds of )?x0?\[(\d+)\]"
        raise InputError(re.sub(place, lambda found: f"{found[1] or ''}{names[int(found[2])]!r}", str(error))) from None
