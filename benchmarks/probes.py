"""What a probe on malloc costs: in the workloads, and for each call.

The differences are far smaller than the drift of a shared host's speed. So the native run and the
probed ones share one core at the same time, and their CPU times are compared.
"""

import os
import statistics
import subprocess
import sys
from pathlib import Path

from everyday import goal_row
from runs import BUILD, TIME_LIMIT_S, describe, print_table

KINDS = ["replacement", "signature", "before", "after"]
GOAL = 1.1
LOOP_CALLS = 20_000_000
START_REPEATS = 10


def start(command: list[str], output: Path) -> "subprocess.Popen[bytes]":
    core = str(min(os.sched_getaffinity(0)))
    with output.open("wb") as file:
        words = ["timeout", str(TIME_LIMIT_S), "taskset", "-c", core, *command]
        return subprocess.Popen(
            words, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.DEVNULL
        )


def run_together(command: list[str], scratch: Path) -> list[float]:
    """The CPU seconds of the native run, and then of each kind."""
    probed = [str(BUILD / "bin/superdbi"), "-t", str(BUILD / "benchmarks/tools/probed_malloc.so")]
    commands = [command]
    commands += [
        [*probed, "-by", kind, "-o", str(scratch / kind), "--", *command] for kind in KINDS
    ]
    outputs = [scratch / f"output{i}" for i in range(len(commands))]
    children = list(map(start, commands, outputs))
    ends = [os.wait4(child.pid, 0) for child in children]
    if any(status != 0 for _, status, _ in ends):
        sys.exit(f"bench: {' '.join(command)} has failed")
    if len({output.read_bytes() for output in outputs}) > 1:
        sys.exit(f"bench: {' '.join(command)} gives other output than it does natively")
    return [usage.ru_utime + usage.ru_stime for _, _, usage in ends]


def added_s(command: list[str], rounds: int, scratch: Path) -> list[float]:
    runs = [run_together(command, scratch) for _ in range(rounds)]
    return [statistics.median(each[i + 1] - each[0] for each in runs) for i in range(len(KINDS))]


def report(commands: dict[str, list[str]], rounds: int, scratch: Path) -> None:
    rows, worst = [], 0.0
    for name, command in commands.items():
        runs = [run_together(command, scratch) for _ in range(rounds)]
        ratios = [[each[i + 1] / each[0] for each in runs] for i in range(len(KINDS))]
        worst = max(worst, *(statistics.median(each) for each in ratios))
        native_s = statistics.median(each[0] for each in runs)
        calls = int((scratch / KINDS[0]).read_text().split()[0])
        rows.append([name, f"{native_s:.2f}", f"{calls:,}", *map(describe, ratios)])

    loop = str(BUILD / "benchmarks/programs/allocator")
    starts = added_s([loop, "0"], rounds * START_REPEATS, scratch)
    totals = added_s([loop, str(LOOP_CALLS)], rounds, scratch)
    each_ns = [(total - first) / LOOP_CALLS * 1e9 for total, first in zip(totals, starts)]
    rows.append(["added to a call", "", "", *(f"{each:.1f} ns" for each in each_ns)])
    rows.append(["added to the start", "", "", *(f"{each * 1e3:.1f} ms" for each in starts)])
    heading = ["Workload", "Native s", "Calls", *KINDS]
    print_table("malloc probed: CPU time ÷ native", [heading, *rows])
    goal = goal_row("malloc probed ÷ native, the worst", GOAL, worst)
    print_table("Goal for probes", [["What", "Goal", "Measured", "Met"], goal])
