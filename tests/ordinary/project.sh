#!/bin/sh
# Builds a small project with make -j2, and runs it.
set -e
rm -rf project
mkdir project
cd project
for name in one two three; do
    echo "int $name(void) { return sizeof \"$name\"; }" >$name.c
done
echo 'int one(void), two(void), three(void); int main(void) { return one() + two() + three(); }' >main.c
echo 'main: main.o one.o two.o three.o' >Makefile
env -u MAKEFLAGS -u MAKELEVEL make -s -j2
./main || echo $?
