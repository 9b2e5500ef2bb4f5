// One document that Talos accepts for each kind with rules, and changes to it that Talos refuses.
import { createPrivateKey } from 'node:crypto';
import { parse } from 'yaml';
import { fromBase64 } from '../secrets/pem.js';
import { secrets } from './clusters.js';

const { etcd, os } = secrets.reveal().certs;
const [CERT, EC_KEY] = [etcd.crt, etcd.key].map((encoded) => JSON.stringify(fromBase64(encoded)));
const PKCS8 = JSON.stringify(createPrivateKey(fromBase64(etcd.key)).export({ type: 'pkcs8', format: 'pem' }));
const KEY = Buffer.alloc(32, 7).toString('base64');
const disk = (match, sizes = 'minSize: 1GB') => `provisioning: {diskSelector: {match: '${match}'}, ${sizes}}`;
const keys = (...items) => `encryption: {provider: luks2, keys: [${items}]}`;
const links = (...items) => `network: {interfaces: [${items}]}`;
const bond = (settings) => links(`{interface: b, bond: {interfaces: [a], ${settings}}}`);

/** By kind, or section of v1alpha1: the good fields, then changes by the end of the path that is at fault. */
const CASES = {
  machine: [
    'certSANs: []',
    ['type', 'type: master'],
    ['ca.key', `ca: {crt: ${os.crt}}`],
    ['endpoint', 'logging: {destinations: [{endpoint: "https://a:1", format: json_lines}]}'],
    ['format', 'logging: {destinations: [{endpoint: "udp://a:1", format: syslog}]}'],
    ['partitions', 'disks: [{device: /dev/b, partitions: [{mountpoint: /var/a}, {size: 1GB}]}]'],
    ['size', 'install: {diskSelector: {size: "about 1GB"}}'],
    ['keys', 'systemDiskEncryption: {state: {provider: luks2}}'],
    ['a/b/c', 'nodeAnnotations: {a/b/c: d}'],
    ['allowedRoles[0]', 'features: {rbac: true, kubernetesTalosAPIAccess: {enabled: true, allowedRoles: [admin]}}'],
    ['soft', 'baseRuntimeSpecOverrides: {process: {rlimits: [{type: RLIMIT_NOFILE, soft: "9"}]}}'],
    ['updelay', bond('miimon: 100, updelay: 150')],
    ['lacpRate', bond('mode: active-backup, lacpRate: fast')],
    ['interfaces[1]', links('{interface: b, bond: {interfaces: [a]}}', '{interface: a, dhcp: true}')],
    [
      'bridge.interfaces',
      links('{interface: b, bond: {interfaces: [a]}}', '{interface: c, bridge: {interfaces: [a]}}'),
    ],
    ['cidr', links('{interface: a, vlans: [{vlanId: 2, cidr: 10.0.0.2/8, addresses: [10.0.0.3/8]}]}')],
    ['privateKey', links('{interface: a, wireguard: {privateKey: YQ==}}')],
  ],
  cluster: [
    'clusterName: a',
    ['endpoint', 'controlPlane: {endpoint: "https://a:70000"}'],
    ['dnsDomain', 'network: {dnsDomain: a..b}'],
    ['urls', 'network: {cni: {name: none, urls: ["https://a"]}}'],
    ['manifests', 'externalCloudProvider: {manifests: ["https://a"]}'],
    ['gpu', 'scheduler: {resources: {limits: {gpu: 1}}}'],
    [
      'authorization-mode',
      'apiServer: {extraArgs: {authorization-mode: a}, authorizationConfig: [{name: a, type: RBAC}]}',
    ],
    ['service.endpoint', 'discovery: {enabled: true, registries: {service: {endpoint: "https://a/b"}}}'],
    ['cluster.id', 'discovery: {enabled: true}, id: ""'],
    ['etcd.ca', 'etcd: {image: a}'],
  ],
  UserVolumeConfig: [
    `name: data, ${disk('disk.size > 9u * GB && !system_disk && disk.symlinks.exists(it, glob("*a*", it))')}`,
    ['name', 'name: my_data'],
    ['data', disk('true', '')],
    ['minSize', disk('true', 'minSize: 2GiB, maxSize: 2GB')],
    ['minSize', 'volumeType: disk'],
    ['volumeType', 'volumeType: tmpfs'],
    ['projectQuotaSupport', 'filesystem: {type: ext4, projectQuotaSupport: true}'],
    ['keys[1]', keys('{slot: 0, nodeID: {}}', '{tpm: {}}')],
    ['keys[0]', keys('{slot: 1}')],
    ['pcrs[0]', keys('{tpm: {options: {pcrs: [24]}}}')],
    ...['disk.size > 100', 'disk.sise > 1u', 'disk.model = "a"', 'disk.model', '(true', 'nvme', 'like(disk)'].map(
      (match) => ['match', disk(match)],
    ),
  ],
  VolumeConfig: [
    'name: STATE',
    ['name', 'name: DATA'],
    ['grow', 'provisioning: {grow: false}'],
    ['lockToState', keys('{nodeID: {}, lockToState: true}')],
    ['secure', 'name: ETCD, mount: {secure: true}'],
    ['interval', 'scrub: {interval: 9s}'],
  ],
  SwapVolumeConfig: [`name: a, ${disk('true')}`, ['match', 'provisioning: {minSize: 1GB}']],
  ExistingVolumeConfig: [
    'name: a, discovery: {volumeSelector: {match: volume.label == "a"}}',
    ['match', 'discovery: {}'],
  ],
  ExternalVolumeConfig: ['name: a, filesystemType: virtiofs, mount: {virtiofs: {tag: a}}', ['virtiofs', 'mount: {}']],
  LVMLogicalVolumeConfig: [
    'name: a_b, type: raid0, provisioning: {volumeGroup: a, maxSize: 50%}',
    ['mirrors', 'mirrors: 1'],
    ['stripes', 'stripes: 1'],
  ],
  ZswapConfig: ['maxPoolPercent: 100', ['maxPoolPercent', 'maxPoolPercent: 101']],
  LinkConfig: [
    'name: a, routes: [{gateway: 10.0.0.1, table: "252"}]',
    ['destination', 'routes: [{destination: 0.0.0.0/0}]'],
    ['table', 'routes: [{table: "300"}]'],
    ['address', 'addresses: [{routePriority: 1}]'],
  ],
  BondConfig: [
    'name: a, links: [b], bondMode: balance-rr',
    ['links', 'links: []'],
    ['hardwareAddr', 'hardwareAddr: zz'],
  ],
  VLANConfig: ['name: a, parent: b, vlanID: 4094', ['vlanID', 'vlanID: 4095']],
  VRFConfig: ['name: a, table: "9"', ['table', 'table: main']],
  VethConfig: ['name: a, peer: {name: b}', ['peer.name', 'name: b'], ['name', 'name: a:1']],
  WireguardConfig: [`name: a, privateKey: ${KEY}`, ['publicKey', 'peers: [{publicKey: YQ==}]']],
  DHCPv4Config: ['name: a', ['duidRaw', 'clientIdentifier: duid'], ['duidRaw', 'duidRaw: "00:01"']],
  Layer2VIPConfig: ['name: 10.0.0.9, link: a', ['name', 'name: vip']],
  LinkAliasConfig: ['name: net%d, selector: {match: mac(link.permanent_addr) == "a"}', ['name', 'name: net%s']],
  RoutingRuleConfig: [
    'name: "9", action: prohibit',
    ['name', 'name: "32500"'],
    ['table', 'action: unicast'],
    ['fwMark', 'fwMask: 1'],
  ],
  NetworkRuleConfig: [
    'name: a, portSelector: {protocol: udp, ports: [53, 54-60]}',
    ['ports', 'portSelector: {protocol: udp, ports: [53, 50-60]}'],
    ['subnet', 'ingress: [{except: 10.0.0.0/8}]'],
  ],
  BGPInstanceConfig: [
    'name: a, localASN: 1',
    ['link', 'neighbors: [{address: 10.0.0.1, link: b}]'],
    ['bfd', 'vrf: b, neighbors: [{link: b, bfd: {}}]'],
    ['importRoutes', 'importRoutes: [{bgpInstance: b, prefixes: [10.0.0.0/8, 10.1.0.0/16]}]'],
    ['prefixes[0]', 'importRoutes: [{bgpInstance: b, prefixes: [10.0.0.1/8]}]'],
  ],
  ResolverConfig: [
    'hostDNS: {enabled: true}, nameservers: [{address: 9.9.9.9, protocol: DoT, tlsServerName: a}]',
    ['nameservers', 'hostDNS: {}'],
    ['tlsServerName', 'nameservers: [{address: 9.9.9.9, protocol: DoH}]'],
  ],
  TimeSyncConfig: ['ntp: {servers: [a], useNTS: true}', ['servers[0]', 'ntp: {servers: [10.0.0.1], useNTS: true}']],
  HTTPProbeConfig: ['name: a, url: "http://a"', ['url', 'url: "http:a"'], ['timeout', 'timeout: -1s']],
  RegistryMirrorConfig: ['name: a.io, endpoints: [{url: "http://a:5000"}]', ['url', 'endpoints: [{url: a.example}]']],
  RegistryAuthConfig: ['name: a, username: b', ['auth', 'auth: c']],
  RegistryTLSConfig: [
    `name: a, ca: ${CERT}, clientIdentity: {cert: ${CERT}, key: ${PKCS8}}`,
    ['ca', `ca: ${etcd.crt}`],
  ],
  KmsgLogConfig: ['name: a, url: "udp://a:514/"', ['url', 'url: "udp://a"'], ['url', 'url: "udp://a:514/b"']],
  EventSinkConfig: ['endpoint: "[fd00::1]:80"', ['endpoint', 'endpoint: a']],
  ExtensionServiceConfig: ['name: a, environment: [A=b]', ['a', 'environment: []']],
  EnvironmentConfig: ['variables: {a_1: b}', ['1a', 'variables: {1a: b}']],
  EtcFileConfig: ['name: a/hosts', ['name', 'name: hosts'], ['name', 'name: ssl/a'], ['name', 'name: a/../../b']],
  WatchdogTimerConfig: ['device: /dev/a, timeout: 10s', ['timeout', 'timeout: 9s']],
  OOMConfig: ['cgroupRankingExpression: double(memory_peak.orValue(0u))', ['Expression', 'triggerExpression: "1.0"']],
  ImageVerificationConfig: [
    'rules: [{image: "*", skip: true}]',
    ['rules[0]', 'rules: [{image: "*"}]'],
    ['keyless', 'rules: [{image: "*", keyless: {issuer: a}}]'],
  ],
  ContainerConfig: [
    'name: a, image: "r.example:5000/a/b:1"',
    ['image', 'image: A B'],
    ['containers', 'dependsOn: {containers: [b]}'],
    ['containers', 'dependsOn: {containers: [a]}'],
    ['mounts[1]', 'mounts: [{tmpfs: {destination: /a}}, {hostPath: {source: /b, destination: /a}}]'],
    ['add[0]', 'security: {capabilities: {add: [CAP_CHOWN]}}'],
    ['cpu', 'resources: {limits: {cpu: "2"}}'],
  ],
  KubeAPIServerConfig: ['image: "a:v1.35.0"', ['oidc-client-id', 'extraArgs: {oidc-client-id: a}']],
  KubeProxyConfig: ['enabled: false, mode: none', ['mode', 'enabled: true, image: "a:v1.35.0"']],
  KubeletConfig: ['image: "a:v1.35.0"', ['port', 'config: {port: 1}']],
  KubeAuthorizerConfig: ['name: a, type: Node', ['webhook', 'type: Webhook']],
  KubeAggregatorCAConfig: [
    `issuingCA: {cert: ${CERT}, key: ${EC_KEY}}`,
    ['acceptedCAs[0]', `acceptedCAs: [${EC_KEY}]`],
  ],
  KubeNetworkConfig: [
    'podSubnets: [10.8.0.0/16], serviceSubnets: [10.16.0.0/12]',
    ['podSubnets[0]', 'nodeCIDRMaskSizeIPv4: 15'],
    ['podSubnets', 'podSubnets: [10.8.0.0/16, 10.9.0.0/16]'],
    ['serviceSubnets', 'podSubnets: [10.8.0.0/16, "fd00::/56"]'],
  ],
  KubeStaticPodConfig: ['name: a, pod: {kind: Pod}', ['name', 'name: A'], ['pod', 'pod: {}']],
};

/** A small config with these documents, or fields of `machine` and `cluster`, each as a kind and its fields. */
export function configWith(parts, role = 'controlplane') {
  const main = {
    machine: { type: role, ca: role === 'worker' ? { crt: os.crt } : os },
    cluster: { controlPlane: { endpoint: 'https://a.example' }, id: 'a', secret: KEY },
  };
  const documents = parts.flatMap(([kind, ...layers]) => {
    const fields = Object.assign({}, ...layers.map((layer) => parse(`{${layer}}`)));
    if (!(kind in main)) return { apiVersion: 'v1alpha1', kind, ...fields };
    Object.assign(main[kind], fields);
    return [];
  });
  return [{ version: 'v1alpha1', ...main }, ...documents].map((document) => JSON.stringify(document)).join('\n---\n');
}

export const ACCEPTED = Object.entries(CASES).map(([kind, [good]]) => ({ kind, config: configWith([[kind, good]]) }));

export const REFUSED = Object.entries(CASES).flatMap(([kind, [good, ...changes]]) =>
  changes.map(([path, change]) => ({ kind, path, config: configWith([[kind, good, change]]) })),
);

const volume = (fields) => ['UserVolumeConfig', `name: a, ${disk('true')}`, fields];
const access = (role) => `kubernetesTalosAPIAccess: {enabled: true, allowedRoles: ["os:${role}"]}`;

/** What one minor release refuses and its neighbour accepts. */
export const BY_RELEASE = [
  [9, 8, 'machine', links('{interface: b, bridge: {interfaces: [a]}}', '{interface: a, dhcp: true}')],
  [8, 9, 'VolumeConfig', 'name: IMAGECACHE'],
  [10, 11, 'VolumeConfig', 'name: STATE'],
  [11, 12, 'machine', `features: {${access('reader')}}`],
  [11, 12, ...volume(disk('true', 'maxSize: 50%'))],
  [12, 13, ...volume(disk('true', 'maxSize: -1GB'))],
  [12, 13, 'machine', `features: {${access('meta:writer')}}`],
  [13, 12, 'machine', 'features: {hostDNS: {forwardKubeDNSToHost: true}}'],
  [13, 12, 'LinkAliasConfig', 'name: a%s, selector: {match: "true"}'],
  [13, 14, ...volume('filesystem: {type: btrfs}')],
  [13, 14, 'VolumeConfig', 'name: ETCD'],
  [13, 14, 'RegistryTLSConfig', `name: a, clientIdentity: {cert: ${CERT}, key: ${EC_KEY}}`],
  [14, 13, 'VolumeConfig', 'name: STATE, mount: {secure: true}'],
  [14, 13, 'cluster', `ca: {crt: ${etcd.crt}, key: ${etcd.key}}`],
  [14, 13, 'ResolverConfig', 'nameservers: [{}]'],
].map(([refuses, accepts, ...part]) => ({ refuses, accepts, kind: part[0], config: configWith([part]) }));
