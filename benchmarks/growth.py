"""Whether slowdown and memory grow with the length of a run. A compressor is given its file many
times over. Slowdown is against the program's own time in the same run, `native_s` of -stats, since
the speed of a machine drifts over minutes."""

import re
import threading
from pathlib import Path

from runs import print_table, read_stats, run, superdbi, workloads

WORKLOADS = ("bzip2", "xz")
LONG_RUN_S = 600
LONG_RUN_MARGIN = 1.3  # longer runs get through their work faster
SAMPLING_S = 0.5


def descendants_pss_kb(process: Path) -> int:
    total = 0
    try:
        for children in process.glob("task/*/children"):
            for pid in children.read_text().split():
                total += descendants_pss_kb(Path("/proc", pid)) + pss_kb(Path("/proc", pid))
    except (FileNotFoundError, ProcessLookupError):
        pass
    return total


def pss_kb(process: Path) -> int:
    try:
        found = re.search(r"^Pss: *(\d+)", (process / "smaps_rollup").read_text(), re.MULTILINE)
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return int(found[1]) if found else 0


def measure(name: str, times: int, lanes: int, scratch: Path) -> tuple[float, list[str]]:
    """Returns the wall time and a row of the table."""
    command, stats_path = workloads("cmd", name, str(scratch)), scratch / "growth.json"
    samples, has_ended = [0], threading.Event()

    def sample() -> None:
        while not has_ended.wait(SAMPLING_S):
            samples.append(descendants_pss_kb(Path("/proc/self")))

    threading.Thread(target=sample, daemon=True).start()
    prefix = superdbi(lanes, "-stats", str(stats_path), "-t", "icount.so")
    wall_s = run(prefix + command + command[-1:] * (times - 1)).wall_s
    has_ended.set()
    slowdown = wall_s / read_stats(stats_path)["native_s"]
    halves = samples[: len(samples) // 2 + 1], samples[len(samples) // 2 :]
    peaks = (f"{max(half) / 1024:.0f} MB" for half in halves)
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
