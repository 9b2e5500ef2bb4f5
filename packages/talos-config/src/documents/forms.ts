// Talos 1.14 keeps most settings in documents of their own. Each is known here by its v1alpha1 path, and is read and
// written in whichever form a config has.
import { withValue, type Value } from '../fields/value.js';
import { documentOf, setting, splitPath, type Config, type ConfigDocument } from './config.js';

/** Only the settings whose value is the same in both forms. */
const NEWER_PATHS = {
  'machine.install.image': 'UnattendedInstallConfig.installer.image',
  'machine.kubelet.image': 'KubeletConfig.image',
  'machine.kubelet.extraArgs': 'KubeletConfig.extraArgs',
  'machine.kubelet.extraConfig': 'KubeletConfig.config',
  'machine.kubelet.nodeIP': 'KubeNodeConfig.nodeIP',
  'machine.kubelet.registerWithFQDN': 'KubeNodeConfig.registerWithFQDN',
  'machine.kubelet.skipNodeRegistration': 'KubeNodeConfig.skipNodeRegistration',
  'machine.network.hostname': 'HostnameConfig.hostname',
  'machine.network.kubespan.enabled': 'KubeSpanConfig.enabled',
  'machine.network.kubespan.mtu': 'KubeSpanConfig.mtu',
  'machine.nodeAnnotations': 'KubeNodeConfig.annotations',
  'machine.nodeLabels': 'KubeNodeConfig.labels',
  'machine.nodeTaints': 'KubeNodeConfig.taints',
  'cluster.id': 'DiscoveryIdentityConfig.clusterID',
  'cluster.secret': 'DiscoveryIdentityConfig.clusterSecret',
  'cluster.clusterName': 'KubeClusterConfig.clusterName',
  'cluster.controlPlane.endpoint': 'KubeClusterConfig.endpoint',
  'cluster.controlPlane.localAPIServerPort': 'KubeAPIServerConfig.apiPort',
  'cluster.network.dnsDomain': 'KubeNetworkConfig.dnsDomain',
  'cluster.network.podSubnets': 'KubeNetworkConfig.podSubnets',
  'cluster.network.serviceSubnets': 'KubeNetworkConfig.serviceSubnets',
  'cluster.apiServer.image': 'KubeAPIServerConfig.image',
  'cluster.apiServer.extraArgs': 'KubeAPIServerConfig.extraArgs',
  'cluster.apiServer.certSANs': 'KubeAPIServerConfig.certExtraSANs',
  'cluster.controllerManager.image': 'KubeControllerManagerConfig.image',
  'cluster.controllerManager.extraArgs': 'KubeControllerManagerConfig.extraArgs',
  'cluster.scheduler.image': 'KubeSchedulerConfig.image',
  'cluster.scheduler.extraArgs': 'KubeSchedulerConfig.extraArgs',
  'cluster.proxy.image': 'KubeProxyConfig.image',
} as const;

/** In the newer form a worker has no CA of its own: the cluster's is one among those that it accepts. */
export const ACCEPTED_CAS = 'KubeAPIServerCAConfig.acceptedCAs';

const newerPaths = new Map<string, string>();

/** Where Talos 1.14 has what v1alpha1 has at this path. The same path, for a setting that did not move. */
export function newerPath(path: string): string {
  let newer = newerPaths.get(path);
  if (newer === undefined) {
    const [from = '', to = ''] = Object.entries(NEWER_PATHS).find(([old]) => `${path}.`.startsWith(`${old}.`)) ?? [];
    newerPaths.set(path, (newer = to + path.slice(from.length)));
  }
  return newer;
}

export const bothPaths = (path: string): [older: string, newer: string] => [path, newerPath(path)];

/** The setting's value, in whichever form is set. */
export const eitherForm = (config: Config, path: string): Value | undefined => setting(config, path, newerPath(path));

/** Where this config has the setting, or would take it. */
export function pathIn(config: Config, path: string): string {
  const newer = newerPath(path);
  return config.has(splitPath(newer)[0]) && setting(config, path) === undefined ? newer : path;
}

/** A patch that gives the setting this value, in the config's own form. */
export function settingFor(config: Config, path: string, value: Value): ConfigDocument {
  const [kind, inner] = splitPath(pathIn(config, path));
  return documentOf(kind, withValue(undefined, inner.split('.'), value));
}
