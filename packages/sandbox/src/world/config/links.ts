import { at, flagAt, listAt, textAt, textsAt } from '../data.js';
import type { MachineConfig } from './machine-config.js';

export interface Link {
  readonly dhcp: boolean;
  readonly addresses: readonly string[];
  /** The next hops of its default routes. */
  readonly gateways: readonly string[];
}

const LINK_KINDS = /^(Link|DummyLink|Bond|Bridge|VLAN|Wireguard|VRF|DHCPv4|DHCPv6)Config$/;

function read(config: MachineConfig, name: string): Link {
  const aliases = config.documents.filter(({ kind }) => kind === 'LinkAliasConfig').map((alias) => alias.name);
  const documents = (kind: string) =>
    config.documents.filter((document) => document.kind === kind && [name, ...aliases].includes(document.name));
  // Selectors are taken to match.
  const devices = config
    .list('machine.network.interfaces')
    .filter((device) => textAt(device, 'interface') === name || at(device, 'deviceSelector'));
  const links = documents('LinkConfig');
  const byDefault = devices.length === 0 && !config.documents.some(({ kind }) => LINK_KINDS.test(String(kind)));
  return {
    dhcp: byDefault || devices.some((device) => flagAt(device, 'dhcp')) || documents('DHCPv4Config').length > 0,
    addresses: [
      ...devices.flatMap((device) => textsAt(device, 'addresses')),
      ...links.flatMap((link) => listAt(link, 'addresses')).flatMap((entry) => textAt(entry, 'address') ?? []),
    ].map((cidr) => cidr.replace(/\/.*/, '')),
    gateways: [...devices, ...links]
      .flatMap((link) => listAt(link, 'routes'))
      .filter((route) => (textAt(route, 'network') ?? textAt(route, 'destination') ?? '0.0.0.0/0') === '0.0.0.0/0')
      .flatMap((route) => textAt(route, 'gateway') ?? []),
  };
}

/** How a config sets up one network interface. */
export function linkOf(config: MachineConfig | undefined, name: string): Link {
  return config?.derive(`link ${name}`, () => read(config, name)) ?? { dhcp: true, addresses: [], gateways: [] };
}
