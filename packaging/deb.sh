#!/bin/sh
# Usage: deb.sh BUILD VERSION GNU_TYPE
# Packs the tree that `make deb` has installed in BUILD/deb/debian/ucov into a package in BUILD.
set -eu
umask 022
source=$(cd "$(dirname "$0")/.." && pwd)
version=$2
strip=$3-strip
DEB_HOST_ARCH=$(dpkg-architecture -t"$3" -qDEB_HOST_ARCH 2>/dev/null)
export DEB_HOST_ARCH
cd "$1/deb"
root=debian/ucov
doc=$root/usr/share/doc/ucov

# dpkg's tools read these two files of a source package.
cp "$source/packaging/control" debian/control
maintainer=$(sed -n 's/^Maintainer: //p' debian/control)
[ -z "${DEBEMAIL-}" ] || maintainer="${DEBFULLNAME:-${maintainer% <*}} <$DEBEMAIL>"
date=$(date -uR -d "@${SOURCE_DATE_EPOCH:-$(date +%s)}")
printf 'ucov (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
    "$version" "$version" "$maintainer" "$date" >debian/changelog

library=$(echo "$root"/usr/lib/*/libucov.so.*)
"$strip" --strip-unneeded "$root/usr/bin/ucov" "$library"
"$strip" --strip-debug "$root"/usr/lib/*/libucov.a
gzip -9n "$root/usr/share/man/man1/ucov.1"
mkdir -p "$doc" "$root/DEBIAN"
cp -R "$source/README.md" "$source/CHANGELOG.md" "$source/docs" "$source/examples" "$doc/"
chmod -R u=rwX,go=rX "$doc"
ln -s ../../../include "$doc/include"
install -m 644 "$source/LICENSE" "$doc/copyright"
ln -s copyright "$doc/LICENSE"
gzip -9n <debian/changelog >"$doc/changelog.gz"

echo "libucov ${library##*.} ucov (>= $version)" >"$root/DEBIAN/shlibs"
echo "activate-noawait ldconfig" >"$root/DEBIAN/triggers"
(cd "$root" && find usr -type f -exec md5sum {} + | sort -k 2 >DEBIAN/md5sums)
# A cross build's libraries are in unpacked packages, which dpkg does not know.
set --
for package in ../debian/packages/*/DEBIAN/shlibs; do
    [ ! -e "$package" ] || set -- "$@" -S"$(realpath "${package%/DEBIAN/*}")"
done
dpkg-shlibdeps "$@" "$root/usr/bin/ucov" "$library"
dpkg-gencontrol -P"$root" -DMaintainer="$maintainer"
dpkg-deb --root-owner-group --build "$root" ..
