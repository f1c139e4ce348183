"""Where the CPU time of the contest's icount runs went, by their -stats."""

from collections.abc import Callable
from typing import Any

from contest import Contest, print_columns
from runs import read_stats

Stats = dict[str, Any]


def over_slices(key: str) -> Callable[[Stats], float]:
    return lambda stats: float(sum(each[key] for each in stats["timeline"]))


PARTS: dict[str, Callable[[Stats], float]] = {
    "master": lambda stats: float(stats["master_cpu_s"]),
    "of it, copying pages": over_slices("copying_s"),
    "lanes, user mode": over_slices("user_s"),
    "of it, translating": lambda stats: float(stats["counters"]["translation_ns"]) / 1e9,
    "lanes, kernel": over_slices("system_s"),
}


def report(contest: Contest) -> None:
    if "icount" not in contest.entries:
        return
    runs = [[read_stats(e.stats) for e in each] for each in contest.entries["icount"].values()]
    columns = {
        name: [[seconds(stats) / stats["native_s"] for stats in rounds] for rounds in runs]
        for name, seconds in PARTS.items()
    }
    print_columns("icount's CPU time ÷ the program's own in the same run", contest, columns)
