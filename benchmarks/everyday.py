"""Programs that make many system calls, read clocks or start processes, and the goals for them."""

import shutil
import statistics
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from contest import CACHEGRIND, GEOMETRY, Contender, find_drrun
from runs import BUILD, HERE, describe, print_table, require_same_output, run, superdbi

PYTHON = "/usr/bin/python3"
PROCESSES = 200
INPUTS = 200_000
# A command is repeated within a round until it has taken this long, and gives its median.
LEAST_S = 0.5
MOST_REPEATS = 11
# Cachegrind needs most of a second for any process, so it runs only this share of the script's.
CACHEGRIND_SHARE = 10


def script(processes: int) -> list[str]:
    return ["/bin/sh", "-c", f"i=0; while [ $i -lt {processes} ]; do /bin/true; i=$((i+1)); done"]


def caller(kind: str, count: int) -> list[str]:
    return [str(BUILD / "benchmarks/programs/caller"), kind, str(count)]


PROGRAMS = {
    "find": ["find", "/usr/share", "/usr/include"],
    "tar": ["tar", "-cf", "-", "-C", "/usr", "include"],
    "dd": ["dd", "if=/dev/zero", "of=/dev/null", "bs=64", "count=100000"],
    "clock": [PYTHON, "-c", "import time\nfor _ in range(200_000): time.perf_counter()"],
    "script": script(PROCESSES),
    "python": [PYTHON, "-c", "pass"],
    "g++": ["g++", "-O2", "-c", str(HERE / "programs/words.cc"), "-o", "{scratch}/words.o"],
    "node": ["node", "-e", "1"],
}


@dataclass(frozen=True)
class Unit:
    """A thing whose cost is the difference between a run with `count` of it and one with none."""

    title: str
    busy: list[str]
    idle: list[str]
    count: int
    goal: float
    symbol: str
    per_second: float


def input_unit(title: str, kind: str) -> Unit:
    return Unit(title, caller(kind, INPUTS), caller(kind, 0), INPUTS, 1, " µs", 1e6)


UNITS = {
    "call": input_unit("a logged call", "read"),
    "reading": input_unit("a clock reading", "clock"),
    "rdtsc": input_unit("an rdtsc", "rdtsc"),
    "process": Unit(
        "a short process of a script", script(PROCESSES), script(0), PROCESSES, 5, " ms", 1e3
    ),
}
NAMES = [*PROGRAMS, *UNITS]


@dataclass
class Times:
    """Seconds by contender and by program or unit, one for each round."""

    rounds: dict[tuple[str, str], list[float]] = field(default_factory=lambda: defaultdict(list))

    def has(self, contender: str, name: str) -> bool:
        return (contender, name) in self.rounds

    def median(self, contender: str, name: str) -> float:
        return statistics.median(self.rounds[contender, name])

    def ratios(self, contender: str, base: str, names: list[str]) -> dict[str, float]:
        return {
            name: self.median(contender, name) / self.median(base, name)
            for name in names
            if self.has(contender, name) and self.has(base, name)
        }


def all_contenders(lanes: int) -> list[Contender]:
    drrun = find_drrun()
    cachegrind = [*CACHEGRIND, "--trace-children=yes", "--cachegrind-out-file=/dev/null"]
    return [
        Contender("native", []),
        *([Contender("dynamorio", [drrun, "-disable_traces", "--"])] if drrun else []),
        Contender("icount", superdbi(lanes, "-t", "icount.so")),
        Contender("cachegrind", cachegrind, is_slow=True),
        Contender("cachesim", superdbi(lanes, "-t", "cachesim.so", *GEOMETRY)),
    ]


def time_command(contender: Contender, command: list[str]) -> float:
    if contender.name == "cachegrind" and command == script(PROCESSES):
        return CACHEGRIND_SHARE * time_command(contender, script(PROCESSES // CACHEGRIND_SHARE))
    runs = [run(contender.prefix + command)]
    require_same_output(runs[0], run(command), f"{command[0]} under {contender.name}")
    while len(runs) < MOST_REPEATS and sum(each.wall_s for each in runs) < LEAST_S:
        runs.append(run(contender.prefix + command))
    return statistics.median(each.wall_s for each in runs)


def choose_commands(names: list[str], scratch: Path) -> dict[str, list[str]]:
    return {
        name: [word.replace("{scratch}", str(scratch)) for word in command]
        for name, command in PROGRAMS.items()
        if name in names
    }


def measure(contenders: list[Contender], names: list[str], rounds: int, scratch: Path) -> Times:
    times = Times()
    commands = choose_commands(names, scratch)
    for words in [*commands.values(), *(each.prefix for each in contenders if each.prefix)]:
        if shutil.which(words[0]) is None:
            sys.exit(f"bench: {words[0]} is not installed; run `make setup bench`")
    for number in range(rounds):
        for name, command in commands.items():
            print(f"round {number + 1}: {name}", file=sys.stderr)
            run(command)  # fills the page cache
            for each in (each for each in contenders if number == 0 or not each.is_slow):
                times.rounds[each.name, name].append(time_command(each, command))
        for name, unit in ((name, unit) for name, unit in UNITS.items() if name in names):
            for each in (each for each in contenders if each.name in ("native", "icount")):
                extra_s = time_command(each, unit.busy) - time_command(each, unit.idle)
                times.rounds[each.name, name].append(extra_s / unit.count)
    return times


def goal_row(what: str, goal: float, measured: float, symbol: str = "") -> list[str]:
    met = "yes" if measured <= goal else "no"
    return [what, f"≤ {goal:g}{symbol}", f"{measured:.2f}{symbol}", met]


def worst_row(what: str, goal: float, ratios: dict[str, float]) -> list[str]:
    worst = max(ratios, key=lambda name: ratios[name])
    return goal_row(f"{what} ({worst})", goal, ratios[worst])


def goal_rows(times: Times) -> list[list[str]]:
    """Those that the chosen programs and contenders allow."""
    rows = []
    for name, unit in UNITS.items():
        if times.has("icount", name):
            extra = (times.median("icount", name) - times.median("native", name)) * unit.per_second
            rows.append(goal_row(f"{unit.title}, more than native", unit.goal, extra, unit.symbol))
    if ratios := times.ratios("icount", "dynamorio", list(PROGRAMS)):
        mean = statistics.geometric_mean(ratios.values())
        rows.append(goal_row("icount ÷ DynamoRIO with no client, geomean", 1, mean))
        rows.append(worst_row("its worst program", 2, ratios))
    for name, ratio in times.ratios("icount", "native", ["find", "tar", "dd"]).items():
        rows.append(goal_row(f"icount on {name} ÷ native", 2, ratio))
    if ratios := times.ratios("cachesim", "cachegrind", list(PROGRAMS)):
        rows.append(worst_row("cachesim ÷ Cachegrind, the worst program", 1, ratios))
    if times.has("icount", "python"):
        rows.append(
            goal_row("icount on python3 -c pass", 0.1, times.median("icount", "python"), " s")
        )
    return rows


def report(times: Times, contenders: list[Contender], master_ratio: float | None) -> None:
    """`master_ratio` is the master's CPU time ÷ native on the workloads, if those have run."""
    columns = [each.name for each in contenders]
    programs = [name for name in PROGRAMS if times.has("native", name)]
    if programs:
        rows = [
            [name, *(describe([1e3 * s for s in times.rounds[each, name]]) for each in columns)]
            for name in programs
        ]
        print_table("Everyday programs: wall time in ms", [["", *columns], *rows])
    goals = goal_rows(times)
    if master_ratio is not None:
        goals.append(goal_row("the master's CPU time on the workloads ÷ native", 1.1, master_ratio))
    print_table("Goals for everyday programs", [["What", "Goal", "Measured", "Met"], *goals])
