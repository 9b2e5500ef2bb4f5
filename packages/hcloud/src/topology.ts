import type { CloudTopology } from '@taloskit/core';

/** The API no longer has datacenters, but Hetzner's cloud controller still gives these as a node's zone. */
const DATACENTERS: Readonly<Record<string, string>> = {
  ash: 'ash-dc1',
  fsn1: 'fsn1-dc14',
  hel1: 'hel1-dc2',
  hil: 'hil-dc1',
  nbg1: 'nbg1-dc3',
  sin: 'sin-dc1',
};

export function topologyOf({ location }: { readonly location: string }): CloudTopology {
  return { region: location, zone: DATACENTERS[location] ?? location };
}
