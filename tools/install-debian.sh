#!/usr/bin/env bash
# Makes the Debian that the boot suite runs under QEMU: a disk, its kernel, and a mirror of what user data installs.
set -euo pipefail

release=trixie
home=${TALOSKIT_JUDGES:-${XDG_CACHE_HOME:-$HOME/.cache}/taloskit/judges}/debian

if ! command -v apt-get >/dev/null || [ "$(id -u)" != 0 ] || [ "$(uname -m)" != x86_64 ]; then
  echo "install-debian: run this as root, on Debian for x86-64." >&2
  exit 1
fi

packages=(debootstrap qemu-system-x86 e2fsprogs dnsmasq-base nftables iproute2 iputils-ping procps)
if ! dpkg --status "${packages[@]}" >/dev/null 2>&1; then
  apt-get update --quiet=2
  DEBIAN_FRONTEND=noninteractive apt-get install --quiet=2 --yes --no-install-recommends "${packages[@]}"
fi

recipe=$(sha256sum <"$0")
[ "$(cat "$home/.wanted" 2>/dev/null)" = "$recipe" ] && exit

mkdir -p "$(dirname "$home")"
scratch=$(mktemp -d "$home.XXXXXX")
trap 'rm -rf --one-file-system "$scratch"' EXIT
root=$scratch/root made=$scratch/made
mkdir -p "$made/mirror"

contents=systemd-sysv,udev,kmod,cloud-init,ifupdown,dhcpcd-base,iproute2
# cloud-init needs this under a virtual name, which debootstrap does not follow.
contents+=,python3-cffi-backend
# An emulated guest would take a minute to install curl's library.
contents+=,libcurl4t64
# The mounts that debootstrap makes end with its namespace, even if it is killed.
unshare --mount debootstrap --variant=minbase --include="$contents" "$release" "$root" >"$scratch/log" 2>&1 ||
  { tail -n 20 "$scratch/log" >&2 && exit 1; }

# This machine's apt, with its way to the mirror, on the guest's lists of packages.
guest_apt() { "$1" --option Dir::State="$root/var/lib/apt" --option Dir::State::status="$root/var/lib/dpkg/status" \
  --option Dir::Cache="$root/var/cache/apt" --option Dir::Etc::SourceList="$root/etc/apt/sources.list" \
  --option Dir::Etc::SourceParts=- --option Dir::Etc::TrustedParts="$root/etc/apt/trusted.gpg.d" \
  --option APT::Sandbox::User=root "${@:2}"; }

# Unpacked, not installed: this kernel mounts ext4 on NVMe by itself, so it needs no initramfs.
kernel=$(guest_apt apt-cache depends linux-image-cloud-amd64 | awk '$2 ~ /^linux-image-[0-9]/ { print $2; exit }')
(cd "$scratch" && guest_apt apt-get download --quiet=2 "$kernel")
dpkg-deb --fsys-tarfile "$scratch/$kernel"_*.deb | tar --extract --keep-directory-symlink --directory "$root"
chroot "$root" depmod "${kernel#linux-image-}"
mv "$root"/boot/vmlinuz-* "$made/kernel"

rm "$root"/var/cache/apt/archives/*.deb
guest_apt apt-get install --quiet=2 --yes --download-only --no-install-recommends nftables curl
mv "$root"/var/cache/apt/archives/*.deb "$made/mirror"
for file in "$made"/mirror/*.deb; do
  sum=$(sha256sum <"$file")
  name=$(dpkg-deb --field "$file" Package).deb
  dpkg-deb --field "$file"
  printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' "$name" "$(stat --format %s "$file")" "${sum%% *}"
  mv "$file" "$made/mirror/$name"
done >"$made/mirror/Packages"

# The guest knows no mirror or resolver of this machine's.
rm -rf "$root"/etc/{apt/sources.list,resolv.conf,hostname} "$root"/var/{lib/apt/lists/*_*,cache/apt/*.bin}
rm -rf "$root"/usr/share/{doc,man,locale,i18n}/*
mkdir -p "$root/var/lib/cloud/seed/nocloud"
# Tells systemd that its caches are current.
touch "$root"/{etc,var}/.updated
mkfs.ext4 -q -E lazy_itable_init=0,lazy_journal_init=0 -d "$root" "$made/disk" 600M >/dev/null

echo "$recipe" >"$made/.wanted"
rm -rf "$home"
mv "$made" "$home"
