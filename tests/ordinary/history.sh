#!/bin/sh
# Commits, diffs and packs, with fixed dates so that the hashes repeat.
set -e
export GIT_AUTHOR_DATE='2000-01-01 00:00 +0000' GIT_COMMITTER_DATE='2000-01-01 00:00 +0000'
export GIT_CONFIG_GLOBAL=/dev/null
rm -rf history
git init -q -b main history
cd history
git config user.name test
git config user.email test@example.invalid
for step in 1 2 3; do
    seq 1 $step 3000 >numbers
    git add numbers
    git commit -q -m "step $step"
done
git repack -q -a -d
git diff --stat HEAD~2
git log --format=%H
