"""How often Thalweg finds the best fit, beside SciPy's curve_fit on the same cases.

A case is solved when its rss, recomputed with NumPy, is within a factor 1 + 1e-5 of the best known.
"""

import statistics
from functools import partial
from itertools import groupby

import cases
import families
import peers
from harness import chosen_parts, duration, parts_parser, print_table, share
from trials import run_trial

PARAMETER_DIGITS, ERROR_DIGITS = 7, 5


def thalweg_trials(problems, interface="formula", **options):
    """Fit each (case, start). The first is also fitted beforehand, to load the kernels untimed."""
    fits = [(case, partial(case.fit, interface, start=start, **options)) for case, start in problems]
    run_trial(*fits[0])
    return [run_trial(case, fit) for case, fit in fits]


def scipy_trials(problems):
    return [run_trial(case, peers.curve_fit(case, start)) for case, start in problems]


def without_start(some_cases):
    return [(case, None) for case in some_cases]


def compare(title, problems, interfaces, verbose):
    scipy_share = share(trial.solved for trial in scipy_trials(problems))
    trials = {interface: thalweg_trials(problems, interface) for interface in interfaces}
    rows = [(interface, *summary(trials[interface]), scipy_share) for interface in interfaces]
    print_table(title, ("Model as", "Thalweg", "Median time", "Longest", "`curve_fit`"), rows)
    if verbose:
        for interface in interfaces:
            print_details(f"{title}, {interface}", trials[interface])


def summary(trials):
    seconds = [trial.seconds for trial in trials]
    solved = share(trial.solved for trial in trials)
    return solved, duration(statistics.median(seconds)), duration(max(seconds))


def print_details(title, trials):
    rows = [(name, *summary(list(group))) for name, group in groupby(trials, lambda trial: trial.case.name)]
    print_table(f"{title}: each model", ("Model", "Solved", "Median time", "Longest"), rows)
    print_listed(f"{title}: misses", [trial for trial in trials if not trial.solved])
    print_listed(f"{title}: solved, but reported as failed", [t for t in trials if t.solved and not t.success])


def print_listed(title, trials):
    rows = [
        (t.case.name, t.case.seed, len(t.case.y), f"{t.rss_ratio:.7g}", t.answer.status, duration(t.seconds))
        for t in trials
    ]
    if rows:
        print_table(title, ("Model", "Seed", "Points", "rss / best", "Status", "Time"), rows)


def nist(options):
    problems = without_start(cases.nist(options.data))
    compare("NIST nonlinear, no start", problems, ("formula", "function"), options.verbose)


def real_and_traps(options):
    problems = without_start(cases.real(options.data) + cases.traps(options.data))
    compare("Measured data and traps, no start", problems, cases.INTERFACES, options.verbose)


def generated(options, available):
    chosen = {name: available[name] for name in options.family or available}
    return families.generate(range(options.first_seed, options.first_seed + options.seeds), chosen)


def tuned(options):
    problems = without_start(generated(options, families.FAMILIES))
    compare("Tuned families, no start", problems, [options.interface], options.verbose)


def held_out(options):
    from families_held_out import HELD_OUT

    problems = without_start(generated(options, HELD_OUT))
    compare("Held-out families, no start", problems, [options.interface], options.verbose)


def from_ones(options):
    problems = [(case, dict.fromkeys(case.params, 1.0)) for case in generated(options, families.FAMILIES)]
    compare("Tuned families, from a start of all ones", problems, [options.interface], options.verbose)


def nist_starts(options):
    problems = [(case, start) for case in cases.nist(options.data) for start in case.starts]
    trials = {
        "Thalweg": thalweg_trials(problems, options.interface),
        'Thalweg, `search="local"`': thalweg_trials(problems, options.interface, search="local"),
        "`curve_fit`": scipy_trials(problems),
    }
    print_table(
        "NIST nonlinear, from both official starts",
        ("Fitter", "Solved", "With all digits", "Least digits: parameters", "Least digits: errors"),
        [(name, *digit_summary(runs)) for name, runs in trials.items()],
        note=f"All digits: {PARAMETER_DIGITS} in every parameter and {ERROR_DIGITS} in every standard error. "
        "The least digits are over the solved cases.",
    )
    if options.verbose:
        rows = [
            (case.name, case.starts.index(start) + 1, *map(digits_and_status, runs))
            for (case, start), *runs in zip(problems, *trials.values(), strict=True)
        ]
        print_table("Digits in parameters / errors", ("Case", "Start", *trials), rows)


def has_all_digits(trial):
    return trial.parameter_digits >= PARAMETER_DIGITS and trial.error_digits >= ERROR_DIGITS


def digit_summary(trials):
    solved = [trial for trial in trials if trial.solved]
    return (
        share(trial.solved for trial in trials),
        share(map(has_all_digits, trials)),
        f"{min((trial.parameter_digits for trial in solved), default=0):.1f}",
        f"{min((trial.error_digits for trial in solved), default=0):.1f}",
    )


def digit_pair(trial):
    return f"{trial.parameter_digits:.1f} / " + (f"{trial.error_digits:.1f}" if trial.case.stderr else "-")


def digits_and_status(trial):
    return digit_pair(trial) + ("" if has_all_digits(trial) else f" ({trial.answer.status:.40})")


def nist_linear(options):
    rows = []
    for ours in thalweg_trials(without_start(cases.nist_linear(options.data)), options.interface):
        lapack = run_trial(ours.case, peers.scaled_qr(ours.case))
        gain = ours.parameter_digits - lapack.parameter_digits
        rows.append((ours.case.name, digit_pair(ours), digit_pair(lapack), f"{gain:+.1f}"))
    heading = ("Case", "Thalweg", "LAPACK's QR on scaled columns", "Gain in parameters")
    print_table("NIST linear: least digits in parameters / errors", heading, rows)


PARTS = {
    "nist": nist,
    "real": real_and_traps,
    "tuned": tuned,
    "held-out": held_out,
    "ones": from_ones,
    "starts": nist_starts,
    "linear": nist_linear,
}


def main():
    parser = parts_parser(__doc__, PARTS)
    parser.add_argument("--seeds", type=int, default=10, metavar="N", help="cases of each family (default: 10)")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N")
    parser.add_argument(
        "--family", nargs="+", choices=families.FAMILIES, metavar="NAME", help="only these tuned families"
    )
    parser.add_argument(
        "--interface", choices=cases.INTERFACES, default="formula", help="for every part but nist and real"
    )
    parser.add_argument("--verbose", action="store_true", help="list each model and each miss")
    options = parser.parse_args()
    if options.seeds < 1 or options.first_seed < 0:
        parser.error("--seeds must be at least 1, and --first-seed at least 0")
    if options.family:
        options.only = options.only or ["tuned"]
        if "held-out" in options.only:
            parser.error("--family picks tuned families; the held-out ones run only as a whole")
    for part in chosen_parts(parser, options, PARTS, needing_data=("nist", "real", "starts", "linear")):
        part(options)


if __name__ == "__main__":
    main()
