#!/usr/bin/env bash
# Puts a kubelet and containerd in the folder $1, unless they are there. Needs no root.
set -euo pipefail

readonly kubernetes=1.34.3
unpack=$(dirname "$(realpath "$0")")/../debian/unpack.sh
tools=$(realpath -m "${1:?usage: install.sh FOLDER}")

fail() {
  echo "Cannot fetch a Kubernetes node for the tests: $*." >&2
  exit 1
}

fetch_kubelet() {
  command -v micromamba >/dev/null || fail "micromamba is not on the PATH"
  MAMBA_ROOT_PREFIX=$work/root timeout 300 micromamba create --yes --quiet --no-deps \
    --prefix "$work/forge" --override-channels --channel conda-forge \
    "kubernetes-node=$kubernetes" >&2 ||
    fail "micromamba did not get the kubelet from conda-forge; check the network"
  mv "$work/forge/bin/kubelet" "$tools"
}

# Debian 12's containerd has no CDI. Debian 13's has, and runs on 12.
fetch_containerd() {
  cd "$work"
  "$unpack" trixie containerd debian || fail "apt did not get Debian 13's containerd"
  debian/usr/bin/containerd --version >/dev/null || fail "Debian 13's containerd does not run here"
  mv debian/usr/bin/{ctr,containerd-shim-runc-v2,containerd} "$tools"
}

[[ ! -x $tools/kubelet || ! -x $tools/containerd ]] || exit 0
echo "Fetching the kubelet $kubernetes and containerd into $1" >&2
mkdir -p "$tools"
work=$(mktemp -d "$tools/fetching.XXXXXX")
trap 'rm -rf "$work"' EXIT
[[ -x $tools/kubelet ]] || fetch_kubelet
[[ -x $tools/containerd ]] || fetch_containerd
