/** The 13 of "v1.13.9", for Talos and Kubernetes alike. NaN if it is no such version. */
export function minorOf(version: string): number {
  return Number(/^v?1\.(\d+)\.\d+/.exec(version)?.[1]);
}

export function tagOf(image: string): string {
  return /:([^:/]+)$/.exec(image.replace(/@.*/, ''))?.[1] ?? 'latest';
}

/** Each Talos release supports six Kubernetes minors, and defaults to the newest. */
export function newestKubernetes(talosVersion: string): number {
  return minorOf(talosVersion) + 23;
}

export function etcdImage(talosVersion: string): string {
  return `registry.k8s.io/etcd:${minorOf(talosVersion) >= 14 ? 'v3.7.1' : 'v3.6.8'}`;
}

export function runsKubernetes(talosVersion: string, kubernetesVersion: string): boolean {
  const age = newestKubernetes(talosVersion) - minorOf(kubernetesVersion);
  return age >= 0 && age <= 5;
}

/** Whether the installer of one version accepts a host that runs another. */
export function installsOver(target: string, host: string): boolean {
  const minor = minorOf(target);
  const oldest = { 8: 5, 9: 8 }[minor] ?? minor - 2;
  return minorOf(host) >= oldest && minorOf(host) <= minor + 1;
}

export interface Release {
  readonly version: string;
  /** Only Image Factory builds have one. */
  readonly schematic: string | undefined;
}

/** What an installer image puts on the disk; undefined if it is not one that exists. */
export function releaseOf(image: string): Release | undefined {
  const match = /\/(?:[a-z]+-)?installer(?:-secureboot)?(?:\/([0-9a-f]{64}))?:(v1\.\d+\.\d+[\w.-]*)$/.exec(image);
  const [, schematic, version] = match ?? [];
  if (!version || (!schematic && minorOf(version) >= 14)) return undefined;
  return { version, schematic };
}
