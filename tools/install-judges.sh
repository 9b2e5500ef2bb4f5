#!/usr/bin/env bash
# Installs the outside programs that the conformance tests compare us with.
# With --peers, also installs what the benchmarks run against.
set -euo pipefail

home=${TALOSKIT_JUDGES:-${XDG_CACHE_HOME:-$HOME/.cache}/taloskit/judges}

for tool in micromamba go; do
  command -v $tool >/dev/null || {
    echo "install-judges: $tool is not on the PATH; install it and run this again." >&2
    exit 1
  }
done

scratch=$(mktemp -d)
trap 'wait; rm -rf "$scratch"' EXIT

from_conda() {
  local prefix=$1
  shift
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
}

# `go install` refuses a module whose go.mod has replacements, as etcd's do, so they are built as dependencies.
from_go() (
  prefix=$1
  shift
  export CGO_ENABLED=0 GOWORK=off
  cd "$(mktemp -d "$scratch/go.XXXXXX")"
  { go mod init judge && go get "${@#*=}"; } 2>log || { cat log >&2 && exit 1; }
  for pin; do
    module=${pin#*=}
    go build -ldflags '-s -w' -o "$prefix/bin/${pin%%=*}" "${module%@*}"
  done
)

install_group() {
  local installer=$1 prefix=$home/$2
  shift 2
  [ "$(cat "$prefix/.wanted" 2>/dev/null)" = "$*" ] && return
  rm -rf "$prefix"
  "$installer" "$prefix" "$@"
  echo "$*" >"$prefix/.wanted"
}

# Compiling goes on while the others download.
builds=()
finish_builds() { for build in "${builds[@]}"; do wait "$build"; done; }

# shellcheck disable=SC2086 # One argument for each pin.
while read -r -u 3 group pins; do
  [ "$group" = terraform ] && [ "${1:-}" != --peers ] && continue
  if [[ $pins == *@* ]]; then
    install_group from_go "$group" $pins &
    builds+=($!)
  else
    install_group from_conda "$group" $pins
  fi
done 3< <(grep -v '^#' "$(dirname "$0")/judges.txt")

command -v apt-get >/dev/null || {
  echo "install-judges: not Debian; the hcloud-cli, cloud-init and router tests will be skipped." >&2
  finish_builds
  exit 0
}
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

packages=(hcloud-cli nftables wireguard-go wireguard-tools iproute2 iputils-ping conntrack procps xz-utils time
  python3-yaml python3-jsonschema python3-jinja2 python3-requests python3-configobj python3-jsonpatch
  python3-oauthlib python3-netifaces python3-serial)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1 || [ ! -d "$home/cloud-init" ]; then
  as_root apt-get update --quiet=2
  as_root env DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --yes --no-install-recommends "${packages[@]}"

  # Unpacked, not installed: an installed cloud-init would reconfigure this machine at its next boot.
  (cd "$scratch" && apt-get download --quiet=2 cloud-init && dpkg --extract cloud-init_*.deb root)
  mkdir -p "$scratch/root/bin"
  cat >"$scratch/root/bin/cloud-init" <<'WRAPPER'
#!/bin/sh
root=$(dirname "$(dirname "$0")")
PYTHONPATH=$root/usr/lib/python3/dist-packages exec /usr/bin/python3 "$root/usr/bin/cloud-init" "$@"
WRAPPER
  chmod +x "$scratch/root/bin/cloud-init"
  rm -rf "$home/cloud-init"
  mv "$scratch/root" "$home/cloud-init"
fi
finish_builds
