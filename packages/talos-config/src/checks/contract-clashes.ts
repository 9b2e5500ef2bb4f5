// Where a patch clashes with a form that the contract chose, the user has only one side to change.
import { setting, type Config } from '../documents/config.js';
import { newerPath } from '../documents/forms.js';
import { fieldsOfKind } from '../fields/table.js';
import { entriesOf, ownValue } from '../fields/value.js';
import { CONTROL_PLANE_ROLE } from '../live/describe.js';
import type { Finding } from './finding.js';

/** Sections whose fields went to several places. */
const SECTION = /^(machine\.(kubelet|install)|cluster\.(apiServer|controllerManager|scheduler|proxy|coreDNS|network))$/;

/** Contract 1.13 has the hostname's document too, and only a patch encrypts a volume. */
const NOT_BY_CONTRACT = ['HostnameConfig', 'VolumeConfig'];

const UNTAINT = `KubeNodeConfig.taints, where "$patch: delete" on ${CONTROL_PLANE_ROLE} admits pods`;
const DISK = 'UnattendedInstallConfig.provisioning.diskSelector';

/** Settings that changed more than their place. */
const SUCCESSORS: Readonly<Record<string, string>> = {
  'machine.install.disk': DISK,
  'machine.install.diskSelector': DISK,
  'machine.install.wipe': 'UnattendedInstallConfig.provisioning.wipe',
  'machine.install.extraKernelArgs': 'talos.kernelArgs',
  'machine.install.extensions': 'talos.extensions',
  'machine.kubelet.credentialProviderConfig': 'KubeCredentialProviderConfig',
  'cluster.allowSchedulingOnControlPlanes': UNTAINT,
  'cluster.allowSchedulingOnMasters': UNTAINT,
  'cluster.apiServer.admissionControl': 'KubeAdmissionControlConfig',
  'cluster.apiServer.auditPolicy': 'KubeAuditPolicyConfig',
  'cluster.apiServer.authorizationConfig': 'KubeAuthorizerConfig',
  'cluster.coreDNS.disabled': 'KubeCoreDNSConfig.enabled',
  'cluster.network.cni': 'KubeFlannelCNIConfig, where "$patch: delete" turns Flannel off',
  'cluster.proxy.disabled': 'KubeProxyConfig.enabled',
};

function successorOf(path: string, kind: string, key?: string): string | undefined {
  const moved = ownValue(SUCCESSORS, path) ?? newerPath(path);
  if (moved !== path) return moved;
  if (key === undefined) return kind;
  return ownValue(fieldsOfKind(kind)?.fields ?? {}, key) && `${kind}.${key}`;
}

/**
 * Says what to do about a clash of the document `id` with the v1alpha1 `path`. `start` is the config before any patch.
 * Undefined where the contract has no part in it.
 */
export function contractClash(config: Config, start: Config, id: string, path: string): Finding[] | undefined {
  const kind = config.get(id)?.kind ?? id;
  if (!start.has('KubeClusterConfig')) {
    if (setting(start, path) === undefined) return undefined;
    const advice = 'this contract has the older form, so patch that, or give a new cluster a later talos.contract';
    return [{ path, related: id, message: `clashes with the ${id} document; ${advice}` }];
  }
  if (!start.has(id) || NOT_BY_CONTRACT.includes(kind)) return undefined;
  const keys = SECTION.test(path) ? entriesOf(setting(config, path)).map(([key]) => key) : [];
  return (keys.length > 0 ? keys : [undefined]).map((key) => {
    const field = key === undefined ? path : `${path}.${key}`;
    const successor = successorOf(field, kind, key);
    const advice = successor ? `use ${successor}` : 'they have no place for it, so remove it';
    const message = `clashes with the documents of contract 1.14; ${advice}, or set talos.contract to "1.13" unless the cluster was made with 1.14`;
    return { path: field, message };
  });
}
