import type { Role } from '@taloskit/core';
import { documentOf, setting, splitPath, type Config } from '../documents/config.js';
import { writeConfig } from '../documents/write.js';
import { asMapping, asText, type Mapping, type Value } from '../fields/value.js';
import { COMPONENTS, COMPONENT_NAMES, componentImages, splitImage, type KubernetesComponent } from './images.js';
import { readLive } from './read-live.js';

export interface ConfigDescription {
  readonly role: Role;
  /** Absent if the node chooses its own. */
  readonly hostname?: string;
  /** "flannel", "custom" or "none". */
  readonly cni: string;
  readonly proxyDisabled: boolean;
  readonly coreDnsDisabled: boolean;
  /** For a control plane: whether it is left without Talos's taint, and so takes ordinary pods. */
  readonly takesPods?: boolean;
  readonly installer?: string;
  /** Whole image references, for the components that the config names. */
  readonly images: Partial<Record<KubernetesComponent, string>>;
}

export const roleOf = (config: Config): Role =>
  ['controlplane', 'init'].includes(asText(setting(config, 'machine.type'))) ? 'control-plane' : 'worker';

export const hostnameOf = (config: Config): string | undefined =>
  asText(setting(config, 'HostnameConfig.hostname', 'machine.network.hostname')) || undefined;

const isUntainted = (config: Config) =>
  config.has('KubeNodeConfig')
    ? !('node-role.kubernetes.io/control-plane' in asMapping(setting(config, 'KubeNodeConfig.taints')))
    : setting(config, 'cluster.allowSchedulingOnControlPlanes', 'cluster.allowSchedulingOnMasters') === true;

export function describe(config: Config): ConfigDescription {
  const isOff = (section: string, kind: string) =>
    setting(config, `cluster.${section}.disabled`) === true || setting(config, `${kind}.enabled`) === false;
  const lacksFlannel = config.has('KubeNetworkConfig') && !config.has('KubeFlannelCNIConfig');
  return {
    role: roleOf(config),
    hostname: hostnameOf(config),
    cni: asText(setting(config, 'cluster.network.cni.name')) || (lacksFlannel ? 'none' : 'flannel'),
    proxyDisabled: isOff('proxy', 'KubeProxyConfig'),
    coreDnsDisabled: isOff('coreDNS', 'KubeCoreDNSConfig'),
    takesPods: roleOf(config) === 'control-plane' ? isUntainted(config) : undefined,
    installer: asText(setting(config, 'machine.install.image', 'UnattendedInstallConfig.installer.image')) || undefined,
    images: Object.fromEntries(componentImages(config).map(({ component, image }) => [component, image])),
  };
}

/** The facts about a machine config that operating its node depends on. None is secret. */
export function describeConfig(config: string): ConfigDescription {
  return describe(readLive(config));
}

/** Changes the tags of Kubernetes images and nothing else. A pinned digest goes with its tag. */
export function withImageTags(config: string, tags: Partial<Record<KubernetesComponent, string>>): string {
  const old = readLive(config);
  const named = componentImages(old);
  const updated = new Map(old);
  let changed = false;
  for (const component of COMPONENT_NAMES) {
    const { repository, paths } = COMPONENTS[component];
    const runsHere = component === 'kubelet' || roleOf(old) === 'control-plane';
    // A component without an image runs its release's default, so changing its version means adding one.
    const unnamed = { path: old.has(splitPath(paths[1])[0]) ? paths[1] : paths[0], image: repository };
    const current = named.find((image) => image.component === component) ?? (runsHere ? unnamed : undefined);
    const tag = tags[component];
    if (!current || tag === undefined || tag === splitImage(current.image).tag) continue;
    const [id, inner] = splitPath(current.path);
    const image = `${splitImage(current.image).repository}:${tag}`;
    updated.set(id, documentOf(id, withValue(updated.get(id)?.body, inner.split('.'), image)));
    changed = true;
  }
  return changed ? (/^(#.*\n)*/.exec(config)?.[0] ?? '') + writeConfig(updated) : config;
}

function withValue(parent: Value | undefined, [key = '', ...rest]: readonly string[], value: Value): Mapping {
  const mapping = asMapping(parent);
  return { ...mapping, [key]: rest.length > 0 ? withValue(mapping[key], rest, value) : value };
}
