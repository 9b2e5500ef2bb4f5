// The rules by which Talos rejects a config that take more than one document to judge.
import { VERSION_PATTERN } from '@taloskit/core';
import { documentsOfKind, setting, type Config } from '../documents/config.js';
import { eitherForm } from '../documents/forms.js';
import { MISSING } from '../fields/rule.js';
import { MAIN } from '../fields/table.js';
import { asList, asText, valueAt } from '../fields/value.js';
import { roleOf } from '../live/describe.js';
import { componentImages, splitImage } from '../live/images.js';
import { kubernetesProblem } from '../releases.js';
import { findingIf, type Check } from './finding.js';

export const usesKubeSpan = (config: Config) => eitherForm(config, 'machine.network.kubespan.enabled') === true;

const essentials: Check = (config) => [
  ...findingIf(!config.has(MAIN), 'machine', MISSING),
  ...findingIf(
    eitherForm(config, 'cluster.controlPlane.endpoint') === undefined,
    'cluster.controlPlane.endpoint',
    MISSING,
  ),
];

const kubernetesImages: Check = (config, { minor }) =>
  componentImages(config).flatMap(({ path, image }) => {
    if (minor === undefined) return [];
    const { tag = '' } = splitImage(image);
    const problem = VERSION_PATTERN.test(tag)
      ? kubernetesProblem(minor, tag)
      : 'has no Kubernetes version as its tag; add one';
    return problem ? [{ path, message: problem }] : [];
  });

const SERVICE_OFF = 'cluster.discovery.registries.service.disabled';

const discovery: Check = (config, { minor = 0 }) => {
  const isEnabled = setting(config, 'cluster.discovery.enabled') === true;
  const usesService =
    (isEnabled && setting(config, SERVICE_OFF) !== true) ||
    documentsOfKind(config, 'DiscoveryServiceConfig').length > 0;
  const isMeshed = usesKubeSpan(config);
  const needsIdentity = (usesService || isMeshed) && !config.has('DiscoveryIdentityConfig');
  const reason = 'as KubeSpan finds its peers by it';
  return [
    ...findingIf(isMeshed && !isEnabled && !usesService, 'cluster.discovery.enabled', `must be true, ${reason}`, {
      related: 'DiscoveryServiceConfig/default',
    }),
    ...findingIf(isMeshed && isEnabled && !usesService && minor >= 14, SERVICE_OFF, `must be false, ${reason}`),
    ...['cluster.id', 'cluster.secret'].flatMap((path) =>
      findingIf(needsIdentity && !setting(config, path), path, 'is missing, but discovery needs it; keep it', {
        related: 'DiscoveryIdentityConfig',
      }),
    ),
  ];
};

const encryptedDns: Check = (config) =>
  findingIf(
    asList(setting(config, 'ResolverConfig.nameservers')).some((server) => valueAt(server, 'protocol')) &&
      setting(config, 'ResolverConfig.hostDNS.enabled', 'machine.features.hostDNS.enabled') !== true,
    'ResolverConfig.nameservers',
    'uses DoT or DoH, which needs hostDNS; set hostDNS.enabled',
  );

const encryptedSecrets: Check = (config, { minor = 0 }) =>
  findingIf(
    minor >= 14 &&
      roleOf(config) === 'control-plane' &&
      (config.has('KubeAPIServerCAConfig') || setting(config, 'cluster.ca', 'cluster.acceptedCAs')) &&
      !config.has('KubeEtcdEncryptionConfig') &&
      !setting(config, 'cluster.secretboxEncryptionSecret', 'cluster.aescbcEncryptionSecret'),
    'cluster.secretboxEncryptionSecret',
    'is missing, but from Talos 1.14 a control plane needs it or a KubeEtcdEncryptionConfig; keep one',
    { related: 'KubeEtcdEncryptionConfig' },
  );

const containerOrder: Check = (config) => {
  const dependencies = (id: string) =>
    asList(valueAt(config.get(id)?.body, 'dependsOn.containers')).map((name) => `ContainerConfig/${asText(name)}`);
  return documentsOfKind(config, 'ContainerConfig').flatMap(({ id }) => {
    const awaited = new Set(dependencies(id));
    for (const other of awaited) for (const next of dependencies(other)) awaited.add(next);
    const path = `${id}.dependsOn.containers`;
    return [
      ...findingIf(
        dependencies(id).some((other) => !config.has(other)),
        path,
        'names a container that this node lacks; add it, or correct the name',
      ),
      ...findingIf(awaited.has(id), path, 'leads back to this container, so none can start; remove one dependency'),
    ];
  });
};

export const VALIDATION_CHECKS: readonly Check[] = [
  essentials,
  kubernetesImages,
  discovery,
  encryptedDns,
  encryptedSecrets,
  containerOrder,
];
