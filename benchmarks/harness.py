"""What the benchmark scripts share: options, timing and Markdown tables."""

import argparse
import statistics
import time
from itertools import chain
from pathlib import Path

DEFAULT_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def script_parser(description):
    return argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)


def data_parser(description):
    parser = script_parser(description)
    parser.add_argument(
        "--data",
        type=Path,
        default=DEFAULT_DATA,
        metavar="FOLDER",
        help="the reference data (default: ../shared/data, from the repository's root)",
    )
    return parser


def parts_parser(description, parts):
    parser = data_parser(description)
    parser.add_argument("--only", nargs="+", choices=parts, metavar="PART", help=", ".join(parts))
    return parser


def chosen_parts(parser, options, parts, needing_data):
    """The parts to run, in their own order. Missing data is an error now, rather than minutes later."""
    chosen = [name for name in parts if name in (options.only or parts)]
    if set(chosen) & set(needing_data) and not (options.data / "nist.json").is_file():
        parser.error(f"no reference data in {options.data}: give its folder with --data")
    return [parts[name] for name in chosen]


def timed(call):
    """What the call returns, and the seconds it took."""
    began = time.perf_counter()
    result = call()
    return result, time.perf_counter() - began


def interleaved_seconds(calls, rounds, turn_seconds=0.0):
    """The median time of each named call. They take turns, so a busy machine slows them all alike."""
    samples = {name: [] for name in calls}
    for _ in range(rounds):
        for name, call in calls.items():
            samples[name].append(_take_turn(call, turn_seconds))
    return {name: statistics.median(seconds) for name, seconds in samples.items()}


def _take_turn(call, turn_seconds):
    seconds = []
    turn_ends = time.perf_counter() + turn_seconds
    while not seconds or time.perf_counter() < turn_ends:
        seconds.append(timed(call)[1])
    return statistics.median(seconds)


def duration(seconds):
    for unit, size in (("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def share(flags):
    """How many of the flags are true, as in '26 of 27 (96.3%)'."""
    flags = list(flags)
    return f"{sum(flags)} of {len(flags)} ({sum(flags) / len(flags):.1%})"


def print_table(title, heading, rows, note=""):
    print(f"### {title}\n")
    if note:
        print(f"{note}\n")
    for row in chain((heading, ["---"] * len(heading)), rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print(flush=True)
