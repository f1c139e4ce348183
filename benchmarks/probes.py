"""What a probe on malloc costs: in the workloads, and for each call."""

import statistics
from pathlib import Path

from everyday import goal_row
from runs import BUILD, Run, print_table, require_same_output, run

KINDS = ["replacement", "signature", "before", "after"]
GOAL = 1.1
LOOP_CALLS = 20_000_000
START_REPEATS = 10


def take_turns(command: list[str], rounds: int, counts: Path) -> list[list[Run]]:
    """For each round, the native run and one of each kind."""
    probed = [str(BUILD / "bin/superdbi"), "-t", str(BUILD / "benchmarks/tools/probed_malloc.so")]
    prefixes: list[list[str]] = [
        [],
        *([*probed, "-by", kind, "-o", str(counts), "--"] for kind in KINDS),
    ]
    runs = [[run(prefix + command) for prefix in prefixes] for _ in range(rounds)]
    for each in runs[0]:
        require_same_output(each, runs[0][0], " ".join(command))
    return runs


def added_s(runs: list[list[Run]]) -> list[float]:
    native, *probed = (min(each.cpu_s for each in column) for column in zip(*runs))
    return [each - native for each in probed]


def report(commands: dict[str, list[str]], rounds: int, scratch: Path) -> None:
    counts = scratch / "mallocs"
    rows, worst = [], 0.0
    for name, command in commands.items():
        native, *probed = (
            min(each.cpu_s for each in column)
            for column in zip(*take_turns(command, rounds, counts))
        )
        ratios = [each / native for each in probed]
        worst = max(worst, *ratios)
        calls = int(counts.read_text().split()[0])
        rows.append([name, f"{native:.2f}", f"{calls:,}", *(f"{each:.2f}" for each in ratios)])

    loop = str(BUILD / "benchmarks/programs/allocator")
    starts = added_s(take_turns([loop, "0"], rounds * START_REPEATS, counts))
    totals = added_s(take_turns([loop, str(LOOP_CALLS)], rounds, counts))
    start_s = statistics.median(starts)
    each_ns = [f"{(total - start_s) / LOOP_CALLS * 1e9:.1f} ns" for total in totals]
    rows.append(["added to a call", "", "", *each_ns])
    rows.append(["added to the start", "", "", *(f"{each * 1e3:.1f} ms" for each in starts)])
    heading = ["Workload", "Native s", "Calls", *KINDS]
    print_table("malloc probed: CPU time ÷ native, each the best of its runs", [heading, *rows])
    goal = goal_row("malloc probed ÷ native, the worst", GOAL, worst)
    print_table("Goal for probes", [["What", "Goal", "Measured", "Met"], goal])
