#!/usr/bin/env bash
# Packs build/ebbcache as a .deb in build/, and prints its path.
set -euo pipefail
umask 022
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
program=$root/build/ebbcache
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
stage=$work/debian/ebbcache

# put MODE PATH: installs standard input.
put() {
  install -D -m "$1" /dev/stdin "$stage/$2"
}

install -D --strip "$program" "$stage/usr/bin/ebbcache"
"$program" man | gzip -9n | put 644 usr/share/man/man1/ebbcache.1.gz
"$program" completion bash | put 644 usr/share/bash-completion/completions/ebbcache
"$program" completion zsh | put 644 usr/share/zsh/vendor-completions/_ebbcache
put 644 lib/systemd/system/ebbcache.service <"$root/deploy/ebbcache.service"
put 644 etc/ebbcache/ebbcache.toml <"$root/deploy/ebbcache.toml"
put 600 etc/ebbcache/environment <"$root/deploy/debian/environment"

docs=$stage/usr/share/doc/ebbcache
install -D -m 644 -t "$docs/examples" "$root"/deploy/{haproxy.cfg,shard.toml}
cp -r --no-preserve=mode "$root"/{README.md,docs} "$docs"
# The program holds a copy of Chart.js, whose licence must travel with it.
cat "$root/LICENSE" /usr/share/doc/libjs-chart.js/copyright >"$docs/copyright" ||
  echo "package: this system keeps no /usr/share/doc; add Chart.js's licence to distribute" >&2

touch "$work/debian/control"
libraries=$(cd "$work" && dpkg-shlibdeps -O "$stage/usr/bin/ebbcache")
version=$("$program" --version)
install -D -t "$stage/DEBIAN" "$root"/deploy/debian/{postinst,prerm,postrm}
(cd "$stage" && find etc -type f -printf '/%p\n') | put 644 DEBIAN/conffiles
put 644 DEBIAN/control <<END
Package: ebbcache
Version: ${version##* }
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-ebbcache} <${DEBEMAIL:-ebbcache@localhost}>
Installed-Size: $(du -sk "$stage" | cut -f1)
Depends: adduser, ca-certificates, procps, ${libraries#shlibs:Depends=}
Section: net
Priority: optional
Description: read cache for S3 that keeps bytes for as long as they pay
 An S3 endpoint that keeps the byte ranges that queries read in RAM and in
 sparse files, and decides from prices what to fetch and how long to keep it.
END

package=$root/build/ebbcache_${version##* }_$(dpkg --print-architecture).deb
dpkg-deb --root-owner-group --build "$stage" "$package" >&2
echo "$package"
