// The `machine` section of the v1alpha1 document, in the order in which Talos writes it.
import { live, risky, mayCutOff, restarts, restartsApi, needsReboot, needsNewNode } from './change-class.js';
import { credential, onControlPlanes, withFixedKeys, withRiskyKeys } from './change-class.js';
import { asTaint, asDiskKeys, asKernelModules } from './change-class.js';
import {
  free,
  group,
  nonSecretFree,
  indivisible,
  keepEmpty,
  list,
  map,
  nullable,
  secret,
  section,
  since,
} from './field.js';
import { anyText, base64, bool, duration, fileMode, flags, int, name, secretText, text, textMap } from './scalars.js';
import { texts, uint, uint8, uint16, uint32, url } from './scalars.js';
import { asMapping, entriesOf, type Mapping } from './value.js';

export const certificate = section({ crt: keepEmpty(base64) });
export const keyPair = indivisible(section({ crt: keepEmpty(base64), key: keepEmpty(base64) }));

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

export const kubeSpanSwitches = {
  enabled: bool,
  advertiseKubernetesNetworks: bool,
  allowDownPeerBypass: bool,
  harvestExtraEndpoints: bool,
  mtu: nullable(uint32),
};

const network = section({
  hostname: live(text),
  interfaces: mayCutOff(list(device, deviceKey)),
  nameservers: risky(texts),
  searchDomains: live(since(9, texts)),
  extraHostEntries: live(list(section({ ip: keepEmpty(text), aliases: keepEmpty(texts) }))),
  kubespan: mayCutOff(
    section({
      ...kubeSpanSwitches,
      filters: section({ endpoints: texts, excludeAdvertisedNetworks: since(12, texts) }),
    }),
  ),
  disableSearchDomain: live(bool),
});

const idMappings = list(group({ containerID: keepEmpty(uint32), hostID: keepEmpty(uint32), size: keepEmpty(uint32) }));

export const kubeletFlags = withFixedKeys(flags, 'cluster-domain');

const kubelet = section({
  image: text,
  clusterDNS: texts,
  extraArgs: kubeletFlags,
  extraMounts: list(
    group({
      destination: keepEmpty(text),
      type: text,
      source: text,
      options: texts,
      uidMappings: idMappings,
      gidMappings: idMappings,
    }),
  ),
  extraConfig: nonSecretFree,
  credentialProviderConfig: secret(free),
  defaultRuntimeSeccompProfileEnabled: bool,
  registerWithFQDN: bool,
  nodeIP: section({ validSubnets: texts }),
  skipNodeRegistration: restartsApi(bool),
  disableManifestsDirectory: bool,
});

const install = section({
  disk: text,
  diskSelector: section({
    size: text,
    name: text,
    model: text,
    serial: text,
    modalias: text,
    uuid: text,
    wwid: text,
    type: text,
    busPath: text,
  }),
  extraKernelArgs: texts,
  image: text,
  extensions: list(group({ image: keepEmpty(text) })),
  bootloader: bool,
  wipe: keepEmpty(bool),
  legacyBIOSSupport: bool,
  grubUseUKICmdline: since(12, bool),
});

export const registryAuth = { username: secretText, password: secretText, auth: secretText, identityToken: secretText };

const registries = group({
  mirrors: live(map(section({ endpoints: keepEmpty(texts), overridePath: bool, skipFallback: since(9, bool) }))),
  config: live(
    map(
      section({
        tls: live(section({ clientIdentity: keyPair, ca: base64, insecureSkipVerify: bool })),
        auth: needsReboot(section(registryAuth)),
      }),
    ),
  ),
});

export const keySources = {
  static: section({ passphrase: secretText }),
  nodeID: section({}),
  kms: section({ endpoint: keepEmpty(text) }),
};
export const cipherSettings = { cipher: text, keySize: uint, blockSize: uint, options: texts };

const encryption = section({
  provider: keepEmpty(text),
  keys: asDiskKeys(
    keepEmpty(
      list(section({ ...keySources, slot: keepEmpty(int), tpm: section({ checkSecurebootStatusOnEnroll: bool }) })),
    ),
  ),
  ...cipherSettings,
});

export const hostDns = { enabled: bool, forwardKubeDNSToHost: bool, resolveMemberNames: bool };
export const talosApiAccess = { allowedRoles: texts, allowedKubernetesNamespaces: texts };

const features = section({
  rbac: needsReboot(bool),
  stableHostname: needsReboot(bool),
  kubernetesTalosAPIAccess: risky(section({ enabled: bool, ...talosApiAccess })),
  apidCheckExtKeyUsage: needsReboot(bool),
  diskQuotaSupport: needsReboot(bool),
  kubePrism: restarts(section({ enabled: bool, port: int })),
  hostDNS: risky(section(hostDns)),
  imageCache: risky(since(9, section({ localEnabled: bool }))),
  nodeAddressSortAlgorithm: restarts(since(9, text)),
});

export const taints = live({ ...textMap, item: asTaint(textMap.item) });
/** Pods' traffic depends on these keys. */
export const sysctls = live(
  withRiskyKeys(
    textMap,
    'net.ipv4.ip_forward',
    'net.ipv4.conf.all.forwarding',
    'net.ipv4.conf.all.rp_filter',
    'net.ipv4.conf.default.rp_filter',
    'net.bridge.bridge-nf-call-iptables',
  ),
);
export const secretMap = map(secret(anyText));

export const machine = section({
  type: credential(keepEmpty(text)),
  token: credential(keepEmpty(secretText)),
  ca: credential(keyPair),
  acceptedCAs: risky(list(certificate)),
  certSANs: live(keepEmpty(texts)),
  controlPlane: onControlPlanes(
    restarts(
      section({
        controllerManager: section({ disabled: bool }),
        scheduler: restartsApi(section({ disabled: bool })),
      }),
    ),
  ),
  kubelet: restarts(kubelet),
  pods: restarts(list(secret(free))),
  network: live(network),
  disks: needsReboot(list(section({ device: text, partitions: list(section({ size: anyText, mountpoint: text })) }))),
  install: live(install),
  files: needsReboot(
    list(
      section({
        content: keepEmpty(secretText),
        permissions: keepEmpty(fileMode),
        path: keepEmpty(text),
        op: keepEmpty(text),
      }),
    ),
  ),
  env: needsReboot(secretMap),
  time: live(section({ disabled: bool, servers: texts, bootTimeout: duration })),
  sysctls,
  sysfs: live(textMap),
  registries: live(registries),
  systemDiskEncryption: needsReboot(section({ state: needsNewNode(encryption), ephemeral: needsNewNode(encryption) })),
  features: needsReboot(features),
  udev: needsReboot(section({ rules: secret(texts) })),
  logging: live(
    section({
      destinations: keepEmpty(
        list(group({ endpoint: keepEmpty(nullable(url)), format: keepEmpty(text), extraTags: secretMap })),
      ),
    }),
  ),
  kernel: live(section({ modules: asKernelModules(list(section({ name, parameters: texts }))) })),
  seccompProfiles: live(list(section({ name, value: keepEmpty(free) }))),
  baseRuntimeSpecOverrides: needsReboot(since(9, free)),
  nodeLabels: live(textMap),
  nodeAnnotations: live(textMap),
  nodeTaints: taints,
});
