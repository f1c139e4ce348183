"""Moves recordings made with `-cpu v3` between this host and guests with other processors.

Each machine in turn records the programs, and replays every recording so far. The host has the
first turn and the last. All must get the counts of the machine that made the recording.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILD = HERE.parents[1] / "build"
SUPERDBI = str(BUILD / "bin/superdbi")
TESTS = BUILD / "tests/programs"

# None of them has AVX-512 or cpuid faulting. Only the second has protection keys.
GUESTS = {
    "haswell": ["-k", "bullseye", "-c", "Haswell", "-a", "nofsgsbase"],
    "epyc": ["-k", "bookworm", "-c", "EPYC-Milan,-xsavec,-xsaves"],
}
BELOW_V3 = ["-k", "bookworm", "-c", "IvyBridge"]

PROGRAMS = {
    "flags": [str(TESTS / "counted/undefined_flags")],
    "signals": [str(TESTS / "varying/profiling_timer")],
    "threads": [str(TESTS / "varying/thread_locks")],
    "clocks": [str(TESTS / "varying/clocks")],
    "pipeline": ["sh", "-c", "seq 3000 | bzip2 | cksum"],
    "perl": ["perl", "-e", "$h{$_ % 997} += sin($_) * log($_) / 3 for 1..5000; print $h{5}"],
}

# The emulator differs from every real processor in these; and from the first guest in the last.
QUIRKS = {"rcpps": "rcpps", "fsin": "fsin", "rdfsbase": "fsgsbase"}


def superdbi(*words: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run([SUPERDBI, *words], capture_output=True, errors="replace", timeout=300)


def record(folder: Path, command: list[str]) -> None:
    done = superdbi("record", "-cpu", "v3", "-spmsec", "20", "-out", str(folder), "--", *command)
    assert done.returncode == 0, f"recording {folder.name}:\n{done.stderr}"
    subprocess.run(["chmod", "-R", "a+rX", folder], check=True)


def replay(folder: Path) -> object:
    with tempfile.TemporaryDirectory() as scratch:
        report = Path(scratch, "report")
        # Reading the libraries' symbols is slow in a guest, so cachesim gets the program with none.
        tool = ["cachesim", "-o", "/dev/null"] if folder.name.startswith("flags") else ["icount"]
        done = superdbi("replay", str(folder), "-t", *tool, "-json", str(report))
        is_clean = done.returncode == 0 and "was run again" not in done.stderr
        assert is_clean, f"replaying {folder.name}:\n{done.stderr}"
        counts = json.loads(report.read_text())
    del counts["run"]
    return counts


def check_refusal(folder: Path, feature: str) -> None:
    done = superdbi("replay", str(folder), "-t", "icount")
    said = done.stderr
    is_refused = done.returncode == 125 and said.startswith("superdbi: cannot replay")
    assert is_refused and feature in said, f"{folder.name} is not refused for {feature}:\n{said}"


def take_turn(shared: Path, machine: str) -> None:
    for name, command in PROGRAMS.items():
        own = shared / f"{name}-{machine}"
        if not own.exists():
            record(own, command)
            own.with_suffix(".json").write_text(json.dumps(replay(own)))
        for expected in sorted(shared.glob(f"{name}-*.json")):
            other = expected.with_suffix("")
            if other != own:
                is_same = replay(other) == json.loads(expected.read_text())
                assert is_same, f"{other.name} has other counts on {machine}"
                print(f"{other.name} has the same counts on {machine}", flush=True)


def in_guest(options: list[str], shared: Path, task: str) -> None:
    guest = [str(HERE / "guest.sh"), "-x", "tcg", "-w", str(shared), *options]
    subprocess.run([*guest, "python3", "-B", __file__, str(shared), task], check=True)


def serve(shared: Path, task: str) -> None:
    """Runs in a guest."""
    if task == "below_v3":
        check_refusal(shared / "flags-host", "lacks fma, movbe, bmi1, avx2, bmi2, abm")
        return
    take_turn(shared, task)
    for instruction, feature in QUIRKS.items():
        if (shared / instruction).exists() and (feature != "fsgsbase" or task == "haswell"):
            check_refusal(shared / instruction, f"uses {feature},")
    if (shared / "kxnorw").exists():
        check_refusal(shared / "kxnorw", "uses avx512f,")


def main() -> None:
    if len(sys.argv) > 1:
        serve(Path(sys.argv[1]), sys.argv[2])
        return
    with tempfile.TemporaryDirectory() as scratch:
        shared = Path(scratch)
        os.chmod(shared, 0o777)
        for instruction in (*QUIRKS, "kxnorw"):
            command = [str(TESTS / "special/quirks"), instruction]
            if subprocess.run(command, capture_output=True, cwd=shared).returncode == 0:
                record(shared / instruction, command)
        take_turn(shared, "host")
        for machine, options in GUESTS.items():
            in_guest(options, shared, machine)
        take_turn(shared, "host")
        in_guest(BELOW_V3, shared, "below_v3")


if __name__ == "__main__":
    main()
