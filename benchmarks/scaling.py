"""How well the contest's runs used their lanes, and what benchmarks/simulate.c makes of them."""

import os
import statistics
import subprocess
from pathlib import Path

from contest import Contest, Entry, print_columns
from runs import BUILD, describe, print_table, read_stats

TOOLS = ("icount", "cachesim")
CORES = (2, 4, 8, 16, 32, 64, 128)
PROJECTED_RUN_S = 60


def simulate(entry: Entry, cores: int, lanes: int, *seconds: int) -> float:
    """Returns wall time ÷ native."""
    words = [BUILD / "benchmarks/simulate", entry.stats, cores, lanes, *seconds]
    return float(subprocess.check_output(list(map(str, words))))


def simulated_by_measured(entry: Entry) -> float:
    stats = read_stats(entry.stats)
    simulated = simulate(entry, len(os.sched_getaffinity(0)), stats["lanes"])
    return simulated * float(stats["native_s"]) / float(stats["wall_s"])


def report_efficiency(contest: Contest, lanes: int) -> None:
    """At best, the cores share evenly all the CPU time that the run with one lane took."""
    cores = min(lanes + 1, len(os.sched_getaffinity(0)))
    columns = {
        tool: [
            [contest.entries[f"{tool}-1"][workload][0].run.cpu_s / cores / entries[0].run.wall_s]
            for workload, entries in contest.entries[tool].items()
        ]
        for tool in TOOLS
        if {tool, f"{tool}-1"} <= contest.entries.keys()
    }
    if columns:
        print_columns(
            f"Speed ÷ what {cores} cores allow, from the run with one lane", contest, columns
        )


def project(contest: Contest, tool: str, cores: int) -> list[float]:
    """For each workload, with as many lanes as cores, as superdbi has by default."""
    return [
        simulate(entries[-1], cores, cores, PROJECTED_RUN_S)
        for entries in contest.entries[tool].values()
    ]


def draw_chart(projections: dict[str, list[float]], path: Path) -> None:
    lines = [
        "set terminal svg size 640,360 font 'sans,13' background 'white'",
        f"set title 'Projection for runs of {PROJECTED_RUN_S} s: geomean of the workloads'",
        "set xlabel 'cores'; set ylabel 'wall time ÷ native'; set logscale x 2; set yrange [0:]",
        "set grid; set key top right",
        "plot " + ", ".join(f"'-' with linespoints lw 2 pt 7 title '{t}'" for t in projections),
    ]
    for means in projections.values():
        lines += [*(f"{cores} {mean}" for cores, mean in zip(CORES, means)), "e"]
    path.write_bytes(subprocess.check_output(["gnuplot"], input="\n".join(lines).encode()))


def report(contest: Contest, lanes: int, chart: Path | None) -> None:
    report_efficiency(contest, lanes)
    tools = [tool for tool in TOOLS if tool in contest.entries]
    if not tools:
        return
    checks = {
        name: [list(map(simulated_by_measured, each)) for each in contest.entries[name].values()]
        for name in contest.entries
        if name.removesuffix("-1") in tools
    }
    print_columns("The simulation's wall time ÷ the measured one", contest, checks)

    projections = {tool: [project(contest, tool, cores) for cores in CORES] for tool in tools}
    means = {t: list(map(statistics.geometric_mean, each)) for t, each in projections.items()}
    rows = [["cores", *map(str, CORES)]]
    for tool in tools:
        rows.append([f"{tool}, geomean", *(describe([mean]) for mean in means[tool])])
        rows.append([f"{tool}, worst", *(describe([max(each)]) for each in projections[tool])])
    print_table(f"Projected wall time ÷ native, for runs of {PROJECTED_RUN_S} s", rows)
    if chart is not None:
        draw_chart(means, chart)
