#!/bin/sh
# Stands for Pin's launcher, whose command line superdbi takes as it is.
exec "$(dirname "$(readlink -f "$0")")/../../../bin/superdbi" "$@"
