import { live, risky, mayCutOff } from './change-class.js';
import { group, keepEmpty, list, map, nullable, replaced, section, since } from './field.js';
import { hostDns, kubeSpanSwitches } from './machine.js';
import {
  address,
  addressAndPort,
  anyText,
  bool,
  choice,
  duration,
  expression,
  int,
  name,
  option,
  plainBool,
} from './scalars.js';
import { portRange, secretText, subnet, text, texts, uint8, uint16, uint32, url } from './scalars.js';

const [setting8, setting16, setting32] = [nullable(uint8), nullable(uint16), nullable(uint32)];

const link = {
  up: bool,
  mtu: uint32,
  addresses: list(group({ address: keepEmpty(subnet), routePriority: setting32 })),
  routes: list(
    group({ destination: subnet, gateway: address, source: address, metric: uint32, mtu: uint32, table: anyText }),
  ),
  multicast: bool,
};
const master = { name, hardwareAddr: text, links: texts };
const dhcp = { name, routeMetric: uint32, ignoreHostname: bool };
const dhcpIdentity = { clientIdentifier: option('none', 'mac', 'duid'), duidRaw: text };
const probe = { name, interval: duration, failureThreshold: int };

const bond = group({
  ...master,
  bondMode: option('balance-rr', 'active-backup', 'balance-xor', 'broadcast', '802.3ad', 'balance-tlb', 'balance-alb'),
  miimon: setting32,
  updelay: setting32,
  downdelay: setting32,
  useCarrier: bool,
  xmitHashPolicy: option('layer2', 'layer3+4', 'layer2+3', 'encap2+3', 'encap3+4'),
  arpInterval: setting32,
  arpIpTargets: list(address),
  nsIp6Targets: list(address),
  arpValidate: option('none', 'active', 'backup', 'all', 'filter', 'filter-active', 'filter-backup'),
  arpAllTargets: option('any', 'all'),
  lacpRate: option('slow', 'fast'),
  failOverMac: option('none', 'active', 'follow'),
  adSelect: option('stable', 'bandwidth', 'count'),
  adActorSysPrio: setting16,
  adUserPortKey: setting16,
  adLACPActive: option('off', 'on'),
  primaryReselect: option('always', 'better', 'failure'),
  resendIGMP: setting32,
  minLinks: setting32,
  lpInterval: setting32,
  packetsPerSlave: setting32,
  numPeerNotif: setting8,
  tlbLogicalLb: setting8,
  allSlavesActive: setting8,
  peerNotifDelay: setting32,
  missedMax: setting8,
  ...link,
});

const ethernet = group({
  name,
  features: map(plainBool),
  rings: section({
    rx: setting32,
    tx: setting32,
    'rx-mini': setting32,
    'rx-jumbo': setting32,
    'rx-buf-len': setting32,
    'cqe-size': setting32,
    'tx-push': bool,
    'rx-push': bool,
    'tx-push-buf-len': setting32,
    'tcp-data-split': bool,
  }),
  channels: section({ rx: setting32, tx: setting32, other: setting32, combined: setting32 }),
  wakeOnLan: since(12, list(choice('phy', 'unicast', 'multicast', 'broadcast', 'magic', 'magicsecure', 'filter'))),
});

const bfd = section({ transmitInterval: duration, receiveInterval: duration, detectMultiplier: uint8 });
const bgp = group({
  name,
  vrf: text,
  localASN: keepEmpty(uint32),
  routerID: address,
  routeSource: address,
  advertise: replaced(texts),
  multipath: bool,
  maxPaths: uint8,
  installRoutes: bool,
  importRoutes: replaced(list(group({ bgpInstance: keepEmpty(text), prefixes: keepEmpty(list(subnet)) }))),
  neighbors: replaced(
    list(
      group({ address, link: text, peerASN: uint32, localASN: uint32, passive: plainBool, holdTime: duration, bfd }),
    ),
  ),
});

const peer = group({
  publicKey: text,
  presharedKey: secretText,
  endpoint: addressAndPort,
  persistentKeepaliveInterval: duration,
  allowedIPs: list(subnet),
});
const nameserver = group({
  address: keepEmpty(address),
  protocol: since(14, choice('Do53', 'DoT', 'DoH')),
  tlsServerName: since(14, text),
});

/** No two of these may share a name. */
export const LINK_KINDS = {
  BondConfig: mayCutOff(since(12, bond)),
  BridgeConfig: mayCutOff(
    since(12, group({ ...master, stp: group({ enabled: bool }), vlan: group({ filtering: bool }), ...link })),
  ),
  DummyLinkConfig: mayCutOff(since(12, group({ name, hardwareAddr: text, ...link }))),
  LinkConfig: mayCutOff(since(12, group({ name, ...link }))),
  VethConfig: mayCutOff(since(14, group({ name, peer: keepEmpty(group({ name, ...link })), ...link }))),
  VLANConfig: mayCutOff(
    since(12, group({ name, vlanID: uint16, vlanMode: option('802.1q', '802.1ad'), parent: text, ...link })),
  ),
  VRFConfig: mayCutOff(since(13, group({ ...master, table: anyText, ...link }))),
  WireguardConfig: mayCutOff(
    since(12, group({ name, privateKey: secretText, listenPort: int, firewallMark: int, peers: list(peer), ...link })),
  ),
};

export const NETWORK_KINDS = {
  ...LINK_KINDS,
  BGPInstanceConfig: mayCutOff(since(14, bgp)),
  BlackholeRouteConfig: mayCutOff(since(13, group({ name, metric: uint32 }))),
  DHCPv4Config: mayCutOff(since(12, group({ ...dhcp, ignoreRoutes: since(14, bool), ...dhcpIdentity }))),
  DHCPv6Config: mayCutOff(since(12, group({ ...dhcp, ...dhcpIdentity }))),
  EthernetConfig: mayCutOff(since(10, ethernet)),
  HCloudVIPConfig: risky(since(12, group({ name, link: keepEmpty(text), apiToken: keepEmpty(secretText) }))),
  HostnameConfig: live(since(12, group({ auto: option('off', 'talos-addr', 'stable'), hostname: text }))),
  HTTPProbeConfig: risky(since(14, group({ ...probe, url: keepEmpty(url), timeout: duration }))),
  KubeSpanConfig: mayCutOff(
    since(
      13,
      group({ ...kubeSpanSwitches, filters: section({ endpoints: texts, excludeAdvertisedNetworks: list(subnet) }) }),
    ),
  ),
  KubeSpanEndpointsConfig: live(group({ extraAnnouncedEndpoints: keepEmpty(list(addressAndPort)) })),
  Layer2VIPConfig: risky(since(12, group({ name, link: keepEmpty(text) }))),
  LinkAliasConfig: mayCutOff(since(12, group({ name, selector: group({ match: expression }) }))),
  NetworkDefaultActionConfig: mayCutOff(group({ ingress: keepEmpty(choice('accept', 'block')) })),
  NetworkRuleConfig: mayCutOff(
    group({
      name,
      portSelector: keepEmpty(
        group({ ports: keepEmpty(replaced(list(portRange))), protocol: option('icmp', 'tcp', 'udp', 'icmpv6') }),
      ),
      ingress: keepEmpty(replaced(list(group({ subnet: keepEmpty(subnet), except: subnet })))),
    }),
  ),
  ResolverConfig: live(
    since(
      12,
      group({
        nameservers: risky(list(nameserver)),
        searchDomains: group({ domains: texts, disableDefault: bool }),
        hostDNS: risky(since(14, group(hostDns))),
      }),
    ),
  ),
  RoutingRuleConfig: mayCutOff(
    since(
      13,
      group({
        name,
        src: subnet,
        dst: subnet,
        table: anyText,
        action: choice('unspec', 'unicast', 'blackhole', 'unreachable', 'prohibit'),
        iifName: text,
        oifName: text,
        fwMark: uint32,
        fwMask: uint32,
      }),
    ),
  ),
  StaticHostConfig: live(since(12, group({ name, hostnames: keepEmpty(texts) }))),
  TCPProbeConfig: risky(since(13, group({ ...probe, endpoint: keepEmpty(text), timeout: duration }))),
  TimeSyncConfig: live(
    since(
      12,
      group({
        enabled: bool,
        bootTimeout: duration,
        ntp: section({ servers: texts, useNTS: since(14, bool) }),
        ptp: section({ devices: texts }),
      }),
    ),
  ),
};
