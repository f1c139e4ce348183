#!/usr/bin/env bash
# dist_kit.sh KIT: gathers what the tarball is built with. It needs micromamba and apt, but no root.
#
#   KIT/compiler   Debian 12's version of gcc, for an old glibc
#   KIT/old-g++    the compiler for the Pin layer
#   KIT/conda      conda-forge's builds of the libraries, and kernel headers that know today's calls
#   KIT/debian     those that conda-forge lacks, from Debian 12
set -euo pipefail
here=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$1"
kit=$PWD

# A user's compiler links the Pin layer, and must be no older than the one that built it. These two
# versions are those of RHEL 8.
GLIBC=2.28 OLDEST_GXX=8
LIBRARIES=(elfutils glib jansson liburing xxhash zlib zstd liblzma-devel kernel-headers_linux-64=6
    patchelf)
# Debian's builds of Zydis and libiberty ask little of glibc, and the others are headers.
DEBIAN_PACKAGES=(libzydis4.0 libzydis-dev libzycore-dev libiberty-dev uthash-dev)

# The packages are kept in the kit, since their licences are not installed.
create_environment() {
    CONDA_OVERRIDE_GLIBC=$GLIBC CONDA_PKGS_DIRS=$kit/packages micromamba create --quiet --yes \
        --prefix "$kit/$1" --override-channels --channel conda-forge "${@:2}"
}

# With lists of its own, so that the host needs no deb-src line.
download_from_debian() {
    mkdir -p apt/lists/partial
    local mirror apt=(apt-get -qq -o "Dir::Etc::SourceList=$kit/apt/sources.list"
        -o Dir::Etc::SourceParts=- -o "Dir::State::Lists=$kit/apt/lists" -o "Dir::Cache=$kit/apt"
        -o Dir::State::Status=/dev/null -o "APT::Sandbox::User=$(id -un)")
    mirror=$("$here/debian_mirror.sh")
    printf "%s %s bookworm main\n" deb "$mirror" deb-src "$mirror" >apt/sources.list
    "${apt[@]}" update
    (cd apt && "${apt[@]}" download "${DEBIAN_PACKAGES[@]}" && "${apt[@]}" source --download-only mimalloc)
}

# Debian's build needs glibc 2.34, and conda-forge has only mimalloc 3, while lanes are tested with 2.
build_mimalloc() {
    dpkg-source -q --no-check --no-copy --extract apt/mimalloc_*.dsc mimalloc
    compiler/bin/x86_64-conda-linux-gnu-gcc -std=gnu11 -O2 -DNDEBUG -shared -fPIC -pthread \
        -fvisibility=hidden -ftls-model=initial-exec -fno-builtin-malloc -Imimalloc/include \
        -DMI_MALLOC_OVERRIDE -DMI_SHARED_LIB -DMI_SHARED_LIB_EXPORT mimalloc/src/static.c \
        -Wl,-soname,libmimalloc.so -o debian/usr/lib/x86_64-linux-gnu/libmimalloc.so
}

# Debian has only an archive. As a shared library it can be replaced, which the LGPL asks for.
share_libiberty() {
    local folder=debian/usr/lib/x86_64-linux-gnu
    compiler/bin/x86_64-conda-linux-gnu-gcc -shared -Wl,-u,rust_demangle,-z,defs,-soname,libiberty.so \
        -o $folder/libiberty.so $folder/libiberty.a
}

if ! command -v micromamba >/dev/null; then
    echo "\`make dist\` needs micromamba, for conda-forge's compiler and libraries" >&2
    exit 1
fi
create_environment compiler gxx_impl_linux-64=12 sysroot_linux-64=$GLIBC
create_environment old-g++ gxx_impl_linux-64=$OLDEST_GXX sysroot_linux-64=$GLIBC
create_environment conda "${LIBRARIES[@]}"
download_from_debian
for package in apt/*.deb; do
    dpkg-deb --extract "$package" debian
done
build_mimalloc
share_libiberty
