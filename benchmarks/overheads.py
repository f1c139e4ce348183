"""What icount costs where the JIT matters least: starting, system calls, and rewriting memory."""

import statistics

from runs import BUILD, print_table, require_same_output, run, superdbi

START_RUNS = 21
CALLS = 100_000
CALL_RUNS = 5
REWRITING_S = 60
TRIAL_PASSES = 20
TRIAL_RUNS = 3


def median_s(command: list[str], times: int) -> float:
    return statistics.median(run(command).wall_s for _ in range(times))


def time_start(prefix: list[str], command: list[str]) -> list[str]:
    times = (median_s(each, START_RUNS) for each in (command, prefix + command))
    return [" ".join(command), *(f"{1e3 * seconds:.0f} ms" for seconds in times)]


def time_call(prefix: list[str]) -> str:
    caller = [*prefix, str(BUILD / "benchmarks/programs/caller")]
    busy, idle = (median_s([*caller, str(calls)], CALL_RUNS) for calls in (CALLS, 0))
    return f"{1e6 * (busy - idle) / CALLS:.1f} µs"


def time_rewriting(prefix: list[str]) -> list[str]:
    rewriter = str(BUILD / "benchmarks/programs/rewriter")
    # Memory that a virtual machine has never touched makes a first run much slower.
    one, more = (median_s([rewriter, str(passes)], TRIAL_RUNS) for passes in (1, 1 + TRIAL_PASSES))
    command = [rewriter, str(round(REWRITING_S * TRIAL_PASSES / (more - one)))]
    native, measured = run(command), run(prefix + command)
    require_same_output(measured, native, "the rewriter")
    return [
        "rewriting 1 GB again and again",
        f"{native.wall_s:.1f} s",
        f"{measured.wall_s:.1f} s ({measured.wall_s / native.wall_s:.2f}×)",
    ]


def report(lanes: int) -> None:
    prefix = superdbi(lanes, "-t", "icount.so")
    rows = [
        ["", "native", "icount"],
        time_start(prefix, ["/bin/true"]),
        time_start(prefix, ["/usr/bin/python3", "-c", "pass"]),
        ["a journalled system call", time_call([]), time_call(prefix)],
        time_rewriting(prefix),
    ]
    print_table("Wall time", rows)
