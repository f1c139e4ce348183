#!/usr/bin/env bash
# run.sh 'KERNEL...' COMMAND...: runs the command in a guest of each kernel, and fails if any does.
set -euo pipefail
here=$(dirname "$0")
failed=()
for kernel in $1; do
    case $kernel in
    6.1) guest=(-k bookworm) ;;
    5.10) guest=(-k bullseye -c Haswell) ;;
    4.18) # Debian no longer offers so old a kernel.
        guest=(-k bullseye -a nofsgsbase "$here/../../build/tests/programs/special/old_kernel" 4.18) ;;
    *)
        echo "run.sh: the kernels are 6.1, 5.10 and 4.18, not $kernel" >&2
        exit 2
        ;;
    esac
    echo "Linux $kernel"
    SECONDS=0
    "$here/guest.sh" -t 86400 "${guest[@]}" "${@:2}" || failed+=("$kernel")
    echo "Linux $kernel took $SECONDS s"
done
if [[ ${#failed[@]} != 0 ]]; then
    echo "Failed on Linux ${failed[*]}" >&2
    exit 1
fi
