// The rules by which Talos itself rejects a config.
import { isIP } from 'node:net';
import { LABEL_VALUE, VERSION_PATTERN } from '@taloskit/core';
import { documentsOfKind, setting, type Config } from '../documents/config.js';
import { isSubnet } from '../fields/scalars.js';
import { fieldsOfKind } from '../fields/table.js';
import { asList, asMapping, asText, entriesOf, valueAt, type Value } from '../fields/value.js';
import { hostnameOf, roleOf } from '../live/describe.js';
import { componentImages, splitImage } from '../live/images.js';
import { kubernetesProblem } from '../releases.js';
import { checkAt, duplicates, findingIf, type Check, type Finding } from './finding.js';

export const usesKubeSpan = (config: Config) =>
  setting(config, 'machine.network.kubespan.enabled', 'KubeSpanConfig.enabled') === true;

const REQUIRED = [
  ['machine.type'],
  ['machine.ca', 'machine.acceptedCAs'],
  ['cluster.controlPlane.endpoint', 'KubeClusterConfig.endpoint'],
] as const;

const required: Check = (config) => [
  ...REQUIRED.flatMap((paths) => findingIf(!setting(config, ...paths), paths[0], 'is missing; every config needs it')),
  ...findingIf(setting(config, 'persist') === false, 'persist', 'must be true; remove it'),
  ...[...config.values()].flatMap(({ id, kind, body }) =>
    findingIf(fieldsOfKind(kind)?.fields.name && !body.name, id, 'has no name; give it one'),
  ),
  ...documentsOfKind(config, 'NetworkRuleConfig').flatMap(({ id, body }) => {
    const isComplete = valueAt(body, 'portSelector.protocol') && asList(valueAt(body, 'portSelector.ports')).length > 0;
    return findingIf(!isComplete, `${id}.portSelector`, 'is incomplete; give it ports and a protocol');
  }),
];

const CONTROL_PLANE_ONLY = [
  'cluster.etcd',
  'machine.ca.key',
  'cluster.ca.key',
  'machine.features.kubernetesTalosAPIAccess.enabled',
];

const roles: Check = (config) => {
  if (roleOf(config) === 'control-plane')
    return findingIf(!setting(config, 'machine.ca.key'), 'machine.ca.key', 'is missing; a control plane needs it');
  const message = "is for control planes only; move it to the control planes' patches";
  const hasVip = asList(setting(config, 'machine.network.interfaces')).some((device) =>
    [device, ...asList(valueAt(device, 'vlans'))].some((link) => valueAt(link, 'vip')),
  );
  return [
    ...CONTROL_PLANE_ONLY.flatMap((path) => findingIf(setting(config, path), path, message)),
    ...findingIf(hasVip, 'machine.network.interfaces', `has a vip, which ${message}`),
  ];
};

const hostname: Check = (config) => {
  const [name, auto = 'off'] = [hostnameOf(config), setting(config, 'HostnameConfig.auto')];
  const path = setting(config, 'HostnameConfig.hostname') ? 'HostnameConfig.hostname' : 'machine.network.hostname';
  const isFixed = setting(config, 'HostnameConfig.hostname') !== undefined;
  const isValid =
    name === undefined || (name.length <= 253 && /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?(\.[a-z\d-]+)*$/i.test(name));
  return [
    ...findingIf(!isValid, path, 'is not a host name; use up to 63 letters, digits and inner hyphens'),
    ...findingIf(
      isFixed && auto !== 'off',
      'HostnameConfig.auto',
      'must be "off" beside a hostname; set that, or delete the hostname',
    ),
    ...findingIf(
      config.has('HostnameConfig') && !isFixed && auto === 'off',
      'HostnameConfig.auto',
      'is off, with no hostname; give one',
    ),
  ];
};

const kubernetesImages: Check = (config, { minor }) =>
  componentImages(config).flatMap(({ path, image }) => {
    if (minor === undefined) return [];
    const { tag = '' } = splitImage(image);
    const problem = VERSION_PATTERN.test(tag)
      ? kubernetesProblem(minor, tag)
      : 'has no Kubernetes version as its tag; add one';
    return problem ? [{ path, message: problem }] : [];
  });

const combinations: Check = (config) => {
  const at = (...paths: string[]) => setting(config, ...paths);
  const lacksDiscovery =
    at('cluster.discovery.enabled') !== true && documentsOfKind(config, 'DiscoveryServiceConfig').length === 0;
  const cni = at('cluster.network.cni');
  return [
    ...findingIf(
      usesKubeSpan(config) && lacksDiscovery,
      'cluster.discovery.enabled',
      'must be true, as KubeSpan finds its peers by it',
    ),
    ...['machine.network.kubespan.mtu', 'KubeSpanConfig.mtu'].flatMap((path) =>
      findingIf(Number(at(path)) < 1280, path, 'must be 1280 or more'),
    ),
    ...findingIf(
      at('machine.install.grubUseUKICmdline') && asList(at('machine.install.extraKernelArgs')).length > 0,
      'machine.install.extraKernelArgs',
      "has no effect while grubUseUKICmdline is true; put the arguments in the image's kernelArgs",
      { notice: true },
    ),
    ...findingIf(
      cni && !['flannel', 'custom', 'none'].includes(asText(valueAt(cni, 'name'))),
      'cluster.network.cni.name',
      'must be flannel, custom or none',
    ),
    ...findingIf(
      at('TimeSyncConfig.ntp') && at('TimeSyncConfig.ptp'),
      'TimeSyncConfig.ptp',
      'cannot be used with ntp; delete that with "$patch: delete"',
    ),
  ];
};

const isAddressOrSubnet = (text: string) => isIP(text) > 0 || isSubnet(text);

function each(items: Value | undefined, path: string, isValid: (text: string) => boolean, expected: string): Finding[] {
  return asList(items).flatMap((item, index) =>
    findingIf(!isValid(asText(item)), `${path}[${index}]`, `must be ${expected}`),
  );
}

const subnets = (path: string, isValid: (text: string) => boolean) =>
  checkAt(path, (items) => each(items, path, isValid, 'a subnet such as 10.0.0.0/24'));
const isFilter = (text: string) => isAddressOrSubnet(text.replace(/^!/, ''));

const interfaces = checkAt('machine.network.interfaces', (devices, path) =>
  asList(devices).flatMap((device, index) => {
    const { interface: link, deviceSelector, addresses, routes } = asMapping(device);
    const isBadRoute = (route: Value) => {
      const [network, gateway] = [asText(valueAt(route, 'network')), asText(valueAt(route, 'gateway'))];
      return (network ? !isSubnet(network) : !gateway) || (gateway !== '' && !isIP(gateway));
    };
    return [
      ...findingIf(!link === !deviceSelector, `${path}[${index}]`, 'needs either an interface or a deviceSelector'),
      ...each(addresses, `${path}[${index}].addresses`, isAddressOrSubnet, 'an address such as 10.0.0.2/24'),
      ...findingIf(
        asList(routes).some(isBadRoute),
        `${path}[${index}].routes`,
        'must each have a subnet as network, an address as gateway, or both',
      ),
    ];
  }),
);

const manifests = checkAt('cluster.inlineManifests', (items, path) => {
  const names = asList(items).map((item) => asText(valueAt(item, 'name')));
  return [
    ...findingIf(names.includes(''), path, 'has an item with no name; give it one'),
    ...duplicates(names).map((name) => ({
      path,
      message: `has the name "${name}" twice, as patches append to it; rename one`,
    })),
  ];
});

const labels = checkAt('machine.nodeLabels', (map, path) =>
  entriesOf(map).flatMap(([key, value]) => {
    const isValid =
      /^([a-z\d.-]+\/)?[^/]+$/.test(key) &&
      [key.replace(/.*\//, ''), asText(value)].every((text) => LABEL_VALUE.test(text));
    return findingIf(
      !isValid,
      `${path}.${key}`,
      'is not a valid label; use up to 63 letters, digits and inner "-", "_" or "."',
    );
  }),
);

const taints = checkAt('machine.nodeTaints', (map, path) =>
  entriesOf(map).flatMap(([key, value]) =>
    findingIf(
      !/^([\w.-]*:)?(NoSchedule|PreferNoSchedule|NoExecute)$/.test(asText(value)),
      `${path}.${key}`,
      'must be an effect, such as NoSchedule or "value:NoSchedule"',
    ),
  ),
);

const registries = (path: string) =>
  checkAt(path, (map) =>
    entriesOf(map).flatMap(([host, value]) =>
      findingIf(value === null, `${path}.${host}`, 'is empty; fill it in or remove it'),
    ),
  );

export const VALIDATION_CHECKS: readonly Check[] = [
  required,
  roles,
  hostname,
  kubernetesImages,
  combinations,
  interfaces,
  manifests,
  labels,
  taints,
  registries('machine.registries.mirrors'),
  registries('machine.registries.config'),
  subnets('cluster.network.podSubnets', isSubnet),
  subnets('cluster.network.serviceSubnets', isSubnet),
  subnets('cluster.etcd.advertisedSubnets', isFilter),
  subnets('cluster.etcd.listenSubnets', isFilter),
  subnets('machine.kubelet.nodeIP.validSubnets', isFilter),
  subnets('machine.network.kubespan.filters.endpoints', isFilter),
];
