#!/usr/bin/env bash
# Puts a Kubernetes control plane, kubectl and helm in the folder $1, unless they are there. Needs
# no root.
set -euo pipefail

readonly kubernetes=1.34.3 helm=4.2.0
unpack=$(dirname "$(realpath "$0")")/../debian/unpack.sh
tools=$(realpath -m "${1:?usage: install.sh FOLDER}")
programs=(kube-apiserver kube-controller-manager kube-scheduler kubectl helm)

fail() {
  echo "Cannot fetch a Kubernetes control plane for the tests: $*." >&2
  exit 1
}

complete() {
  local program
  for program in etcd "${programs[@]}"; do [[ -x $tools/$program ]] || return 1; done
}

# Debian's etcd is only unpacked, because installing it would start it as a service. The arguments
# are options for apt.
etcd_from_debian() {
  "$unpack" "$1" etcd-server "$work/$1" && "$work/$1/usr/bin/etcd" --version >/dev/null &&
    mv "$work/$1/usr/bin/etcd" "$tools"
}

complete && exit 0
command -v micromamba >/dev/null || fail "micromamba is not on the PATH"
echo "Fetching etcd, Kubernetes $kubernetes and helm $helm into $1" >&2
mkdir -p "$tools"
work=$(mktemp -d "$tools/fetching.XXXXXX")
trap 'rm -rf "$work"' EXIT

# Debian has no API server and no helm, and its kubectl is too old for this server.
packages=("kubernetes-server=$kubernetes" "kubernetes-client=$kubernetes" "kubernetes-helm=$helm")
if ! etcd_from_debian trixie && ! etcd_from_debian bookworm; then
  packages+=(etcd)
  programs+=(etcd)
fi
export MAMBA_ROOT_PREFIX=$work/root  # Or the downloads would be kept.
timeout 300 micromamba create --yes --quiet --no-deps \
  --prefix "$work/forge" --override-channels --channel conda-forge "${packages[@]}" >&2 ||
  fail "micromamba did not get it from conda-forge; check the network"
for program in "${programs[@]}"; do mv "$work/forge/bin/$program" "$tools"; done
