// The `machine` section of the v1alpha1 document, in the order in which Talos writes it.
import { live, risky, mayCutOff, restarts, restartsApi, needsReboot, needsNewNode } from './change-class.js';
import { credential, onControlPlanes, withFixedKeys, withRiskyKeys } from './change-class.js';
import { asTaint, asDiskKeys, asKernelModules } from './change-class.js';
import { free, group, nonSecretFree, indivisible, keepEmpty, list, map, nullable, required } from './field.js';
import { secret, section, since, where, type Field } from './field.js';
import {
  aRole,
  aSubnet,
  annotations,
  labels,
  aSubnetFilter,
  subnetFilter,
  taintMap,
  withHost,
  withScheme,
} from './formats.js';
import { interfaces } from './interfaces.js';
import { among, between, controlPlaneOnly, distinct, eachItem, from } from './rule.js';
import { inside, is, mustBe, needs, not, onWorkers, refuse, refuseKeys, someOf, unlessWorker } from './rule.js';
import { upTo, when, type Rule } from './rule.js';
import { runtimeSpec } from './runtime-spec.js';
import { anyText, base64, bool, bytesOf, duration, fileMode, flags, int, optionalName, secretText } from './scalars.js';
import { requiredText, text, textMap, texts, uint, uint32, url } from './scalars.js';
import { asList, asText, entriesOf, valueAt } from './value.js';

export const certificate = section({ crt: keepEmpty(base64) });
export const keyPair = indivisible(section({ crt: keepEmpty(base64), key: keepEmpty(base64) }));
export const keyOnControlPlanes = inside('key', controlPlaneOnly);

export const kubeSpanMtu = inside('mtu', between(1280));
export const kubeSpanSwitches = {
  enabled: bool,
  advertiseKubernetesNetworks: bool,
  allowDownPeerBypass: bool,
  harvestExtraEndpoints: bool,
  mtu: nullable(uint32),
};

const network = section({
  hostname: live(text),
  interfaces: mayCutOff(interfaces),
  nameservers: risky(texts),
  searchDomains: live(since(9, texts)),
  extraHostEntries: live(list(section({ ip: keepEmpty(text), aliases: keepEmpty(texts) }))),
  kubespan: mayCutOff(
    where(
      section({
        ...kubeSpanSwitches,
        filters: section({ endpoints: texts, excludeAdvertisedNetworks: since(12, texts) }),
      }),
      when(
        is('enabled', true),
        when(not(is('mtu', 0)), kubeSpanMtu),
        inside('filters.endpoints', eachItem(aSubnetFilter)),
        inside('filters.excludeAdvertisedNetworks', eachItem(aSubnet)),
      ),
    ),
  ),
  disableSearchDomain: live(bool),
});

const idMappings = list(group({ containerID: keepEmpty(uint32), hostID: keepEmpty(uint32), size: keepEmpty(uint32) }));

export const kubeletFlags = withFixedKeys(flags, 'cluster-domain');

export const SET_BY_TALOS = 'is set by Talos, which refuses another value; remove it';
const KUBELET_KEYS_OF_TALOS =
  /^(apiVersion|kind|authentication|authorization|cgroupRoot|kubeletCgroups|systemCgroups|port|protectKernelDefaults|resolvConf|rotateCertificates|staticPodPath|seccompDefault)$/;
export const kubeletSettings = where(
  nonSecretFree,
  refuseKeys((key) => KUBELET_KEYS_OF_TALOS.test(key), SET_BY_TALOS),
);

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
  extraConfig: kubeletSettings,
  credentialProviderConfig: secret(free),
  defaultRuntimeSeccompProfileEnabled: bool,
  registerWithFQDN: bool,
  nodeIP: section({ validSubnets: list(subnetFilter) }),
  skipNodeRegistration: restartsApi(bool),
  disableManifestsDirectory: bool,
});

const isSize = (source: string) => bytesOf(source) !== undefined;

const partitions = where(
  list(section({ size: where(anyText, mustBe('a size such as 20GB', isSize)), mountpoint: text })),
  refuse(
    '',
    (items) =>
      asList(items)
        .slice(0, -1)
        .some((item) => !bytesOf(asText(valueAt(item, 'size')))),
    'has one without a size, which fills the disk, before the last; give it a size',
  ),
);

const install = section({
  disk: text,
  diskSelector: section({
    size: where(
      nullable(text),
      mustBe('a size, or a comparison such as ">= 20GB"', (source) =>
        isSize(source.trim().replace(/^([<>]=?|==)\s*/, '')),
      ),
    ),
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
  extensions: where(list(group({ image: keepEmpty(text) })), distinct('image', 'image')),
  bootloader: bool,
  wipe: keepEmpty(bool),
  legacyBIOSSupport: bool,
  grubUseUKICmdline: since(12, bool),
});

export const registryAuth = { username: secretText, password: secretText, auth: secretText, identityToken: secretText };

const noEmptyEntries: Rule = (hosts) =>
  entriesOf(hosts).flatMap(([path, value]) =>
    value === null ? { path, message: 'is empty; fill it in or remove it' } : [],
  );
const byHost = <F extends Field>(item: F) => where(map(item), noEmptyEntries);

const registries = group({
  mirrors: live(byHost(section({ endpoints: keepEmpty(texts), overridePath: bool, skipFallback: since(9, bool) }))),
  config: live(
    byHost(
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

export const diskKeys = <F extends Field>(key: F) =>
  keepEmpty(where(list(where(key, someOf('static', 'nodeID', 'kms', 'tpm'))), distinct('slot', 'slot')));

const encryption = section({
  provider: keepEmpty(text),
  keys: asDiskKeys(
    required(
      diskKeys(section({ ...keySources, slot: keepEmpty(int), tpm: section({ checkSecurebootStatusOnEnroll: bool }) })),
    ),
  ),
  ...cipherSettings,
});

export const hostDns = { enabled: bool, forwardKubeDNSToHost: bool, resolveMemberNames: bool };
export const talosApiAccess = { allowedRoles: texts, allowedKubernetesNamespaces: texts };

export const forwardsToHostDns = when(
  not(is('enabled', true)),
  refuse('forwardKubeDNSToHost', is('forwardKubeDNSToHost', true), 'needs hostDNS.enabled; set that, or turn this off'),
);

const apiAccess = where(
  section({ enabled: bool, ...talosApiAccess }),
  when(is('enabled', true), inside('enabled', controlPlaneOnly), inside('allowedRoles', eachItem(aRole))),
);
const accessNeedsRoles = when(
  is('kubernetesTalosAPIAccess.enabled', true),
  refuse('rbac', not(is('rbac', true)), 'must be true beside kubernetesTalosAPIAccess; set it'),
);

const features = section({
  rbac: needsReboot(bool),
  stableHostname: needsReboot(bool),
  kubernetesTalosAPIAccess: risky(apiAccess),
  apidCheckExtKeyUsage: needsReboot(bool),
  diskQuotaSupport: needsReboot(bool),
  kubePrism: restarts(section({ enabled: bool, port: int })),
  hostDNS: risky(where(section(hostDns), from(13, forwardsToHostDns))),
  imageCache: risky(since(9, section({ localEnabled: bool }))),
  nodeAddressSortAlgorithm: restarts(since(9, where(text, mustBe('v1 or v2', /^v[12]$/i)))),
});

export const taints = live({ ...taintMap, item: asTaint(taintMap.item) });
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

const logDestination = group({
  endpoint: required(keepEmpty(nullable(where(url, withScheme('tcp', 'udp'), withHost)))),
  format: where(requiredText, among('json_lines')),
  extraTags: secretMap,
});

const authorityRules = [
  onWorkers(someOf('ca.crt', 'acceptedCAs')),
  unlessWorker(needs('ca.key', 'on a control plane')),
];

export const machine = where(
  section({
    type: credential(where(requiredText, among('controlplane', 'worker', 'init', 'join'))),
    token: credential(keepEmpty(secretText)),
    ca: credential(where(keyPair, keyOnControlPlanes)),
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
    disks: needsReboot(list(section({ device: text, partitions }))),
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
    systemDiskEncryption: needsReboot(
      section({ state: needsNewNode(encryption), ephemeral: needsNewNode(encryption) }),
    ),
    features: needsReboot(where(features, upTo(11, accessNeedsRoles))),
    udev: needsReboot(section({ rules: secret(texts) })),
    logging: live(
      section({
        destinations: keepEmpty(list(logDestination)),
      }),
    ),
    kernel: live(section({ modules: asKernelModules(list(section({ name: optionalName, parameters: texts }))) })),
    seccompProfiles: live(list(section({ name: optionalName, value: keepEmpty(free) }))),
    baseRuntimeSpecOverrides: needsReboot(since(9, runtimeSpec)),
    nodeLabels: live(labels),
    nodeAnnotations: live(annotations),
    nodeTaints: taints,
  }),
  ...authorityRules,
);
