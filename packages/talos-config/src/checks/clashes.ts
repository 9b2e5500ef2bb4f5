import { groupBy } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { setting } from '../documents/config.js';
import { LINK_KINDS } from '../fields/network-kinds.js';
import { gather, hasEntries, isSet } from '../fields/rule.js';
import { asText, isList, ownValue, valueAt } from '../fields/value.js';
import { contractClash } from './contract-clashes.js';
import type { Check } from './finding.js';

/** The v1alpha1 fields that Talos refuses beside each kind of document. */
const OLDER_FORMS: Readonly<Record<string, readonly string[]>> = {
  HostnameConfig: ['machine.network.hostname', 'machine.features.stableHostname'],
  ResolverConfig: [
    'machine.network.nameservers',
    'machine.network.searchDomains',
    'machine.network.disableSearchDomain',
  ],
  TimeSyncConfig: ['machine.time.disabled', 'machine.time.servers', 'machine.time.bootTimeout'],
  KubeSpanConfig: ['machine.network.kubespan'],
  CRIBaseRuntimeSpecConfig: ['machine.baseRuntimeSpecOverrides'],
  DiscoveryIdentityConfig: ['cluster.id', 'cluster.secret'],
  DiscoveryServiceConfig: ['cluster.discovery'],
  ImageCacheConfig: ['machine.features.imageCache'],
  KubeAdmissionControlConfig: ['cluster.apiServer.admissionControl'],
  KubeAggregatorCAConfig: ['cluster.aggregatorCA'],
  KubeAPIServerCAConfig: ['cluster.ca'],
  KubeAPIServerConfig: ['cluster.apiServer', 'cluster.controlPlane.localAPIServerPort'],
  KubeAuditPolicyConfig: ['cluster.apiServer.auditPolicy'],
  KubeAuthorizerConfig: ['cluster.apiServer.admissionControl'],
  KubeClusterConfig: ['cluster.clusterName', 'cluster.controlPlane.endpoint'],
  KubeControllerManagerConfig: ['cluster.controllerManager', 'machine.controlPlane.controllerManager'],
  KubeCoreDNSConfig: ['cluster.coreDNS'],
  KubeCredentialProviderConfig: ['machine.kubelet'],
  KubeEtcdEncryptionConfig: ['cluster.secretboxEncryptionSecret', 'cluster.aescbcEncryptionSecret'],
  KubeFlannelCNIConfig: ['cluster.network'],
  KubeletConfig: ['machine.kubelet'],
  KubeNetworkConfig: ['cluster.network'],
  KubeNodeConfig: [
    ...['OnControlPlanes', 'OnMasters'].map((key) => `cluster.allowScheduling${key}`),
    ...['skipNodeRegistration', 'registerWithFQDN', 'nodeIP'].map((key) => `machine.kubelet.${key}`),
    ...['nodeLabels', 'nodeAnnotations', 'nodeTaints'].map((key) => `machine.${key}`),
  ],
  KubePrismConfig: ['machine.features.kubePrism'],
  KubeProxyConfig: ['cluster.proxy'],
  KubeSchedulerConfig: ['cluster.scheduler', 'machine.controlPlane.scheduler'],
  KubeServiceAccountConfig: ['cluster.serviceAccount'],
  KubeTalosAPIAccessConfig: ['machine.features.kubernetesTalosAPIAccess'],
  UnattendedInstallConfig: ['machine.install'],
};

/** Fields of a document that clash, where the document alone does not. */
const OLDER_FIELDS = [
  ['ResolverConfig', 'hostDNS', 'machine.features.hostDNS'],
  ['VolumeConfig/STATE', 'encryption.keys', 'machine.systemDiskEncryption.state'],
  ['VolumeConfig/EPHEMERAL', 'encryption.keys', 'machine.systemDiskEncryption.ephemeral'],
] as const;

const OFF_IS_UNSET = /\.(stableHostname|disableSearchDomain|time\.disabled)$/;

export const formClashes: Check = (config, { start }) => {
  const clash = (id: string, path: string) => {
    const value = setting(config, path);
    const isTaken = isSet(value) && (value !== false || !OFF_IS_UNSET.test(path));
    if (!isTaken) return [];
    const byContract = start && contractClash(config, start, id, path);
    if (byContract) return byContract;
    const hint = `set it in ${id} instead, or remove one of the two with "$patch: delete"`;
    return [{ path, message: `clashes with the ${id} document; ${hint}`, related: id }];
  };
  return [
    ...gather(config.values(), ({ id, kind }) => gather(ownValue(OLDER_FORMS, kind) ?? [], (path) => clash(id, path))),
    ...OLDER_FIELDS.flatMap(([id, key, path]) => {
      const value = valueAt(config.get(id)?.body, key);
      return isSet(value) && (isList(value) || hasEntries(value)) ? clash(id, path) : [];
    }),
  ];
};

/** Within each set of kinds, a name can be used once. */
const NAME_SPACES = [
  Object.keys(LINK_KINDS),
  ['UserVolumeConfig', 'ExistingVolumeConfig', 'ExternalVolumeConfig'],
  ['Layer2VIPConfig', 'HCloudVIPConfig'],
];

export const nameClashes: Check = (config) =>
  NAME_SPACES.flatMap((kinds) => {
    const claims = [...config.values()]
      .filter(({ kind }) => kinds.includes(kind))
      .flatMap(({ id, body }) =>
        uniq([body.name, valueAt(body, 'peer.name')])
          .filter(isSet)
          .map((name) => ({ id, name })),
      );
    return [...groupBy(claims, ({ name }) => asText(name)).values()].flatMap(([first, second]) =>
      first && second ? [{ path: second.id, message: `has the same name as ${first.id}; rename or remove one` }] : [],
    );
  });
