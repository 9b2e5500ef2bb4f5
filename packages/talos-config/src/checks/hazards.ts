// Settings that break a node or the cluster, although Talos's own validation accepts most of them.
import { setting } from '../documents/config.js';
import { ACCEPTED_CAS, bothPaths } from '../documents/forms.js';
import { overlap, rangesOf, type Range } from '../fields/formats.js';
import { SET_BY_TALOS } from '../fields/machine.js';
import { isSet } from '../fields/rule.js';
import { asList, asMapping, asText, entriesOf, valueAt, type Value } from '../fields/value.js';
import { cniOf, hostnameOf, roleOf } from '../live/describe.js';
import { isRestrictedLabel } from '../render/labels.js';
import { keyMatchesCertificate, toBase64 } from '../secrets/pem.js';
import { checkAt, duplicates, findingIf, type Check } from './finding.js';
import { usesKubeSpan } from './validation.js';

const AUTHORITIES = [
  ...['machine.ca', 'cluster.ca', 'cluster.aggregatorCA', 'cluster.etcd.ca'],
  ...['KubeAPIServerCAConfig.issuingCA', 'KubeAggregatorCAConfig.issuingCA'],
];

const keyPairs = AUTHORITIES.map((path) =>
  checkAt(path, (pair) => {
    const at = (name: string) => asText(valueAt(pair, name));
    const [crt, key] = at('cert') ? [toBase64(at('cert')), toBase64(at('key'))] : [at('crt'), at('key')];
    return findingIf(
      key && !keyMatchesCertificate({ crt, key }),
      `${path}.key`,
      'does not match its certificate; give both from the same secrets bundle',
    );
  }),
);

/** The credentials that reach the node come from the bundle, and its place in the cluster from its pool. */
const identity: Check = (config, { start }) =>
  ['machine.type', 'machine.ca.crt', 'cluster.ca.crt', 'KubeAPIServerCAConfig.issuingCA.cert'].flatMap((path) =>
    findingIf(
      start && setting(config, path) !== setting(start, path),
      path,
      "comes from the node's pool or the secrets bundle, and cannot be patched; remove it",
    ),
  );

const acceptedAuthorities: Check = (config, { start }) => [
  ...findingIf(
    start && asList(setting(start, ACCEPTED_CAS)).some((ca) => !asList(setting(config, ACCEPTED_CAS)).includes(ca)),
    ACCEPTED_CAS,
    "has lost the cluster's own CA; only add to it",
  ),
  ...findingIf(
    config.has('KubeAPIServerCAConfig') && isSet(setting(config, 'cluster.acceptedCAs')),
    'cluster.acceptedCAs',
    `is ignored beside its document; use ${ACCEPTED_CAS}`,
    { notice: true },
  ),
];

const selfBootstrap: Check = (config) =>
  findingIf(
    setting(config, 'machine.type') === 'init',
    'machine.type',
    'is "init", which starts an etcd of its own whenever its disk is empty; use "controlplane"',
  );

const hostname: Check = (config) => {
  const name = hostnameOf(config);
  const path = setting(config, 'HostnameConfig.hostname') ? 'HostnameConfig.hostname' : 'machine.network.hostname';
  const isValid =
    name === undefined || (name.length <= 253 && /^[a-z\d]([a-z\d-]{0,61}[a-z\d])?(\.[a-z\d-]+)*$/i.test(name));
  return [
    ...findingIf(!isValid, path, 'is not a host name; use up to 63 letters, digits and inner hyphens'),
    ...findingIf(
      name === undefined && setting(config, 'HostnameConfig.auto') === 'off',
      'HostnameConfig.auto',
      'is off, with no hostname, which the first releases of Talos 1.12 and 1.13 refuse; give one',
      { notice: true },
    ),
  ];
};

const kernelArguments: Check = (config) =>
  findingIf(
    setting(config, 'machine.install.grubUseUKICmdline') && isSet(setting(config, 'machine.install.extraKernelArgs')),
    'machine.install.extraKernelArgs',
    "has no effect while grubUseUKICmdline is true; put the arguments in the image's kernelArgs",
    { notice: true },
  );

const CRI_CUSTOMIZATION = '/etc/cri/conf.d/20-customization.part';

const files = checkAt('machine.files', (items, list) =>
  asList(items).flatMap((file, index) => {
    const { op, path, permissions = 0 } = asMapping(file);
    const at = `${list}[${index}]`;
    const isWritable = /^\/*var\/|^\/etc\/kubernetes\/manifests\//.test(asText(path)) || path === CRI_CUSTOMIZATION;
    return [
      ...findingIf(
        !['create', 'append', 'overwrite'].includes(asText(op)),
        `${at}.op`,
        'must be create, append or overwrite, or the node does not boot',
      ),
      ...findingIf(
        op === 'create' && !isWritable,
        `${at}.path`,
        'is outside /var, where creating a file stops the boot; move it under /var',
      ),
      ...findingIf(
        Number(permissions) > 0o777,
        `${at}.permissions`,
        'is above 0o777; without "0o" in front, a mode is read as decimal',
        { notice: true },
      ),
    ];
  }),
);

/** Keys that Talos sets itself. With one of them, it never starts the component. */
const RESERVED_KEYS = {
  'machine.kubelet.extraArgs':
    'bootstrap-kubeconfig kubeconfig container-runtime container-runtime-endpoint config cert-dir',
  'cluster.apiServer.extraArgs':
    'etcd-servers client-ca-file requestheader-client-ca-file proxy-client-cert-file proxy-client-key-file encryption-provider-config etcd-cafile etcd-certfile etcd-keyfile kubelet-client-certificate kubelet-client-key service-account-key-file service-account-signing-key-file tls-cert-file tls-private-key-file',
  'cluster.controllerManager.extraArgs':
    'cluster-signing-cert-file cluster-signing-key-file authentication-kubeconfig authorization-kubeconfig root-ca-file service-account-private-key-file',
  'cluster.scheduler.extraArgs': 'kubeconfig authentication-kubeconfig authorization-kubeconfig config',
};

const reservedKeys = Object.entries(RESERVED_KEYS).flatMap(([older, keys]) =>
  bothPaths(older).map((path) =>
    checkAt(path, (map) =>
      keys.split(' ').flatMap((key) => findingIf(key in asMapping(map), `${path}.${key}`, SET_BY_TALOS)),
    ),
  ),
);

const tlsVersion: Check = (config, { minor = 0 }) =>
  bothPaths('cluster.apiServer.extraArgs.tls-min-version').flatMap((path) =>
    findingIf(
      minor >= 14 && roleOf(config) === 'control-plane' && setting(config, path) !== undefined,
      path,
      SET_BY_TALOS,
    ),
  );

const repeatedExemptions = (configuration: Value | undefined, path: string) =>
  duplicates(asList(valueAt(configuration, 'exemptions.namespaces'))).map((namespace) => ({
    path,
    message: `exempts the namespace "${asText(namespace)}" twice, which stops the API server; list only those that a patch adds`,
  }));

const exemptions = [
  checkAt('KubeAdmissionControlConfig/PodSecurity.configuration', repeatedExemptions),
  checkAt('cluster.apiServer.admissionControl', (plugins, path) => {
    const podSecurity = asList(plugins).find((plugin) => valueAt(plugin, 'name') === 'PodSecurity');
    return repeatedExemptions(valueAt(podSecurity, 'configuration'), path);
  }),
];

const restrictedLabels = (path: string) =>
  checkAt(path, (labels) =>
    entriesOf(labels).flatMap(([key]) =>
      findingIf(
        isRestrictedLabel(key),
        `${path}.${key}`,
        "may not be set by a worker, and would block its other labels; use the pool's labels",
      ),
    ),
  );

const workerLabels = bothPaths('machine.nodeLabels').map(restrictedLabels);

const workerSettings: Check = (config) => {
  if (roleOf(config) !== 'worker') return [];
  const message = "cannot be changed by a worker, and would block its labels; use the pool's taints";
  return [
    ...workerLabels.flatMap((check) => check(config)),
    ...findingIf(entriesOf(setting(config, 'machine.nodeTaints')).length, 'machine.nodeTaints', message),
    ...findingIf(
      entriesOf(setting(config, 'KubeNodeConfig.taints')).length,
      'KubeNodeConfig.taints',
      "reach a worker only as it joins, and a later change blocks its labels; the pool's taints can be changed",
      { notice: true },
    ),
  ];
};

const reversePathFilters = ['machine.sysctls', 'SysctlConfig.params'].map((path) =>
  checkAt(path, (sysctls) =>
    entriesOf(sysctls).flatMap(([key, value]) =>
      findingIf(
        /[./]rp_filter$/.test(key) && value === '1',
        `${path}.${key}`,
        'is 1, which drops KubeSpan traffic; use 0 or 2',
        { notice: true },
      ),
    ),
  ),
);

const networking: Check = (config) => {
  const [path, remedy] = config.has('KubeProxyConfig')
    ? ['KubeProxyConfig.enabled', 'delete the KubeFlannelCNIConfig']
    : ['cluster.proxy.disabled', 'set cluster.network.cni.name to none'];
  const isProxyOff =
    setting(config, 'cluster.proxy.disabled') === true || setting(config, 'KubeProxyConfig.enabled') === false;
  const message = `leaves Flannel without services; bring a CNI that replaces kube-proxy, and ${remedy}`;
  return [
    ...(usesKubeSpan(config) ? reversePathFilters.flatMap((check) => check(config)) : []),
    ...findingIf(isProxyOff && roleOf(config) === 'control-plane' && cniOf(config) === 'flannel', path, message, {
      notice: true,
    }),
  ];
};

function subnetFindings(network: Value, path: string) {
  const [pods, services] = [rangesOf(valueAt(network, 'podSubnets')), rangesOf(valueAt(network, 'serviceSubnets'))];
  const isTooWide = ([address, bits]: Range) => bits < (address.kind() === 'ipv4' ? 12 : 108);
  return [
    ...findingIf(overlap(pods, services), `${path}.podSubnets`, 'overlaps serviceSubnets; move one of them', {
      related: `${path}.serviceSubnets`,
    }),
    // Talos itself holds the KubeNetworkConfig to this.
    ...findingIf(
      path === 'cluster.network' && services.some(isTooWide),
      `${path}.serviceSubnets`,
      'is wider than Kubernetes accepts; use at most a /12, or a /108 for IPv6',
    ),
  ];
}

const subnets = ['cluster.network', 'KubeNetworkConfig'].map((path) => checkAt(path, subnetFindings));

export const HAZARDS: readonly Check[] = [
  ...keyPairs,
  identity,
  acceptedAuthorities,
  selfBootstrap,
  hostname,
  kernelArguments,
  files,
  ...reservedKeys,
  tlsVersion,
  ...exemptions,
  workerSettings,
  networking,
  ...subnets,
];
