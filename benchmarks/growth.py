"""Whether slowdown and memory grow with the length of a run. A compressor is given its file many
times over. Slowdown is against the program's own time in the same run, `native_s` of -stats, since
the speed of a machine drifts over minutes."""

from pathlib import Path

from memory import run_sampled
from runs import print_table, read_stats, superdbi, workloads

WORKLOADS = ("bzip2", "xz")
LONG_RUN_S = 600
LONG_RUN_MARGIN = 1.3  # longer runs get through their work faster
SAMPLING_S = 0.5


def measure(name: str, times: int, lanes: int, scratch: Path) -> tuple[float, list[str]]:
    """Returns the wall time and a row of the table."""
    command, stats_path = workloads("cmd", name, str(scratch)), scratch / "growth.json"
    prefix = superdbi(lanes, "-stats", str(stats_path), "-t", "icount.so")
    wall_s, samples = run_sampled(prefix + command + command[-1:] * (times - 1), SAMPLING_S)
    slowdown = wall_s / read_stats(stats_path)["native_s"]
    halves = samples[: len(samples) // 2 + 1], samples[len(samples) // 2 :]
    peaks = (f"{max(half):.0f} MB" for half in halves)
    return wall_s, [f"{name} × {times}", f"{wall_s:.1f} s", f"{slowdown:.2f}", *peaks]


def report(lanes: int, scratch: Path) -> None:
    rows = [["", "wall time", "÷ native", "peak PSS, first half", "second half"]]
    for name in WORKLOADS:
        for times in (1, 10):
            wall_s, row = measure(name, times, lanes, scratch)
            rows.append(row)
    times = round(LONG_RUN_MARGIN * LONG_RUN_S * times / wall_s)
    rows.append(measure(name, times, lanes, scratch)[1])
    print_table("icount on longer runs", rows)
