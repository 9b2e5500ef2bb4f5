// `machine.network.interfaces`: links as the v1alpha1 document describes them.
import { group, keepEmpty, list, section, since, where } from './field.js';
import { aLinkAddress, aSubnet, anAddress, hostAndPort, key32 } from './formats.js';
import { among, atMostOneOf, controlPlaneOnly, eachItem, forbids, has, hasEntries, inside, is } from './rule.js';
import { needs, not, oneOf, refuse, someOf, under, when, type Rule } from './rule.js';
import { bool, duration, int, secretText, text, texts, uint8, uint16, uint32 } from './scalars.js';
import { asList, asMapping, entriesOf, valueAt, type Mapping, type Value } from './value.js';

export const BOND_CHOICES = {
  mode: ['balance-rr', 'active-backup', 'balance-xor', 'broadcast', '802.3ad', 'balance-tlb', 'balance-alb'],
  xmitHashPolicy: ['layer2', 'layer3+4', 'layer2+3', 'encap2+3', 'encap3+4'],
  arpValidate: ['none', 'active', 'backup', 'all', 'filter', 'filter-active', 'filter-backup'],
  arpAllTargets: ['any', 'all'],
  lacpRate: ['slow', 'fast'],
  failOverMac: ['none', 'active', 'follow'],
  adSelect: ['stable', 'bandwidth', 'count'],
  primaryReselect: ['always', 'better', 'failure'],
} as const;

const selector = {
  busPath: text,
  hardwareAddr: text,
  permanentAddr: since(9, text),
  pciID: text,
  driver: text,
  physical: bool,
};
const routes = list(
  section({ network: keepEmpty(text), gateway: keepEmpty(text), source: text, metric: uint32, mtu: uint32 }),
);
const dhcpOptions = section({ routeMetric: keepEmpty(uint32), ipv4: bool, ipv6: bool, duidv6: text });
const apiToken = section({ apiToken: keepEmpty(secretText) });
const vip = section({ ip: text, equinixMetal: apiToken, hcloud: apiToken });

const bond = section({
  interfaces: keepEmpty(texts),
  deviceSelectors: list(group(selector)),
  arpIPTarget: texts,
  mode: keepEmpty(text),
  xmitHashPolicy: text,
  lacpRate: text,
  adActorSystem: text,
  arpValidate: text,
  arpAllTargets: text,
  primary: text,
  primaryReselect: text,
  failOverMac: text,
  adSelect: text,
  miimon: uint32,
  updelay: uint32,
  downdelay: uint32,
  arpInterval: uint32,
  resendIgmp: uint32,
  minLinks: uint32,
  lpInterval: uint32,
  packetsPerSlave: uint32,
  numPeerNotif: uint8,
  tlbDynamicLb: uint8,
  allSlavesActive: uint8,
  useCarrier: bool,
  adActorSysPrio: uint16,
  adUserPortKey: uint16,
  peerNotifyDelay: uint32,
});

const vlan = section({
  addresses: texts,
  cidr: text,
  routes: keepEmpty(routes),
  dhcp: bool,
  vlanId: keepEmpty(uint16),
  mtu: uint32,
  vip,
  dhcpOptions,
});
const peer = section({ publicKey: text, endpoint: text, persistentKeepaliveInterval: duration, allowedIPs: texts });

const device = section({
  interface: text,
  deviceSelector: section(selector),
  addresses: texts,
  cidr: text,
  routes,
  bond,
  bridge: section({
    interfaces: keepEmpty(texts),
    stp: section({ enabled: bool }),
    vlan: section({ vlanFiltering: bool }),
  }),
  bridgePort: since(9, section({ master: text })),
  vlans: list(vlan, ({ vlanId }) => vlanId ?? 0),
  mtu: int,
  dhcp: bool,
  ignore: bool,
  dummy: bool,
  dhcpOptions,
  wireguard: section({ privateKey: secretText, listenPort: int, firewallMark: int, peers: list(peer) }),
  vip,
});

/** Talos treats selectors that set `physical` as different, even if their fields are the same. */
function deviceKey({ interface: link, deviceSelector }: Mapping) {
  if (link !== undefined || !deviceSelector || 'physical' in asMapping(deviceSelector)) return link;
  return JSON.stringify(entriesOf(deviceSelector).sort(([a], [b]) => a.localeCompare(b)));
}

const BALANCING = ['balance-tlb', 'balance-alb'];
const inModes = (modes: (string | undefined)[], ...keys: string[]) =>
  when(not(is('mode', ...modes)), forbids('in this mode', ...keys));
const numberAt = (value: Value, key: string) => Number(valueAt(value, key) ?? 0);

const bondRules = [
  ...Object.entries(BOND_CHOICES).map(([key, names]) => inside(key, among(...names))),
  ...['updelay', 'downdelay'].map((key) =>
    refuse(
      key,
      (value) => numberAt(value, key) > 0 && numberAt(value, key) % numberAt(value, 'miimon') !== 0,
      'must be a multiple of miimon; set both',
    ),
  ),
  forbids('here, as Talos does not support it', 'arpIPTarget', 'adActorSystem'),
  inModes(['802.3ad'], 'lacpRate', 'adActorSysPrio', 'adUserPortKey'),
  inModes(['active-backup', ...BALANCING], 'primary'),
  inModes(BALANCING, 'tlbDynamicLb'),
  when(is('mode', '802.3ad', ...BALANCING), forbids('in this mode', 'arpValidate', 'arpInterval')),
  when(not(is('packetsPerSlave', 1)), inModes([undefined, 'balance-rr'], 'packetsPerSlave')),
];

const addressRules = [
  atMostOneOf('addresses', 'cidr'),
  inside('addresses', eachItem(aLinkAddress)),
  inside('cidr', aLinkAddress),
];
const routeRules = [
  someOf('network', 'gateway'),
  inside('network', aSubnet),
  inside('gateway', anAddress),
  inside('source', anAddress),
];
const peerRules = [
  needs('publicKey', 'for each peer'),
  inside('publicKey', key32),
  inside('endpoint', hostAndPort),
  inside('allowedIPs', eachItem(aSubnet)),
];

const deviceRules = [
  atMostOneOf('bond', 'bridge'),
  inside('bond', atMostOneOf('interfaces', 'deviceSelectors')),
  inside('vip', controlPlaneOnly),
  inside('vlans', eachItem(inside('vip', controlPlaneOnly))),
  when(
    not(is('ignore', true)),
    oneOf('interface', 'deviceSelector'),
    inside('deviceSelector', refuse('', not(hasEntries), 'is empty; say which link to select')),
    ...addressRules,
    inside('routes', eachItem(...routeRules)),
    inside('bond', ...bondRules),
    inside('vlans', eachItem(...addressRules)),
    inside('vip', needs('ip', 'for a vip'), inside('ip', anAddress)),
    inside('wireguard', needs('privateKey', 'for WireGuard'), inside('privateKey', key32)),
    inside('wireguard.peers', eachItem(...peerRules)),
  ),
];

const hasAddress = (link: Value) => has('addresses', 'cidr', 'vip')(link) || is('dhcp', true)(link);

/** A link that is part of a bond or bridge is part of no other, and has no address. */
const membership: Rule = (devices, { minor = 0 }) => {
  const masters = new Map<Value | undefined, Value | undefined>();
  const bonded = new Set<Value | undefined>();
  const shared = asList(devices).flatMap((master, index) =>
    ['bond.interfaces', 'bridge.interfaces'].flatMap((path) =>
      asList(valueAt(master, path)).flatMap((member) => {
        const isTaken = masters.has(member) && masters.get(member) !== valueAt(master, 'interface');
        masters.set(member, valueAt(master, 'interface'));
        // Talos 1.8 lets a bridge's members have addresses.
        if (minor > 8 || path === 'bond.interfaces') bonded.add(member);
        const message = 'has a link that another bond or bridge has; remove it from one';
        return isTaken ? under(`[${index}]`, [{ path, message }]) : [];
      }),
    ),
  );
  const addressed = asList(devices).flatMap((link, index) =>
    bonded.has(valueAt(link, 'interface')) && !is('ignore', true)(link) && hasAddress(link)
      ? { path: `[${index}]`, message: 'is part of a bond or bridge; move its addresses, vip and dhcp there' }
      : [],
  );
  return [...shared, ...addressed];
};

export const interfaces = where(list(where(device, ...deviceRules), deviceKey), membership);
