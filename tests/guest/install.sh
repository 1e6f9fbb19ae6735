#!/usr/bin/env bash
# Puts the schemas of a libvirt that knows SEV-SNP and TDX in the folder $1/schemas, unless they are
# there. Debian 12's knows neither. They come from the backports to Debian 13. Needs no root.
set -euo pipefail

unpack=$(dirname "$(realpath "$0")")/../debian/unpack.sh
tools=$(realpath -m "${1:?usage: install.sh FOLDER}")

fail() {
  echo "Cannot fetch libvirt's schemas for the tests: $*." >&2
  exit 1
}

[[ ! -f $tools/schemas/domain.rng ]] || exit 0
echo "Fetching libvirt's schemas into $1" >&2
mkdir -p "$tools"
work=$(mktemp -d "$tools/fetching.XXXXXX")
trap 'rm -rf "$work"' EXIT
cd "$work"
"$unpack" trixie-backports libvirt-common debian || fail "apt did not get libvirt-common"
mv -T debian/usr/share/libvirt/schemas "$tools/schemas"
