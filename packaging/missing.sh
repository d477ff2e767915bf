#!/bin/sh
# Usage: missing.sh LIBRARY...
# Names what the build needs and this system lacks, and fails if there is any such thing.
# The libraries have their names for pkg-config. CC, CLANG and PKG_CONFIG are make's commands.
set -u

# Usage: need DESCRIPTION COMMAND. The command reads an empty program, and shows whether it is there.
need() {
    echo 'int main(void) { return 0; }' | eval "$2" >/dev/null 2>&1 || echo "    $1"
}

missing=$(
    need 'gcc, with the headers of the C library' "$CC -include stdio.h -x c -o /dev/null -"
    need 'clang, with its BPF target' "$CLANG -target bpf -x c -c -o /dev/null -"
    need 'pkg-config or pkgconf' "$PKG_CONFIG --version"
    for library; do
        case $library in
        libelf | libdw) name="$library (part of elfutils)" ;;
        liblzma) name="$library (part of xz)" ;;
        *) name=$library ;;
        esac
        need "$name, with its headers" "$PKG_CONFIG --exists $library"
    done
    need 'libiberty.a (often in binutils-devel)' "$CC -x c -o /dev/null - -liberty"
)
[ -n "$missing" ] || exit 0
cat >&2 <<END
This system has no apt. Install these with its package manager, and run make again:
$missing
A library's headers are usually in a package whose name ends in -devel or -dev.
END
exit 1
