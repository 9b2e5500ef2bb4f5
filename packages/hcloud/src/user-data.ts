import { gzipSync } from 'node:zlib';
import type { ServerSpec } from '@taloskit/cloud-kit';
import { Secret, throwProblems, type ClusterConfigs, type Problem } from '@taloskit/core';

const LIMIT = 32 * 1024;
/** For reserved addresses that turn out longer, or compress worse, than their stand-ins. */
const MARGIN = 256;

/** By node name. A config that is too long as it is goes gzipped in base64, which Talos undoes from 1.8.2 on. */
export function userDataFor(nodes: readonly ServerSpec[], configs: ClusterConfigs): Map<string, Secret> {
  const limit = Object.values(configs.platforms).every(({ reserved }) => reserved) ? LIMIT : LIMIT - MARGIN;
  const canUnpack = !/^v?1\.8\.[01](-|$)/.test(configs.talosVersion);
  const problems: Problem[] = [];
  const entries = nodes.map(({ name }) => {
    const config = configs.nodes[name]?.reveal() ?? '';
    const data = Buffer.byteLength(config) > limit && canUnpack ? gzipSync(config).toString('base64') : config;
    const size = Buffer.byteLength(data);
    if (size === 0) problems.push({ path: name, message: 'has no machine config; render it from the same node pools' });
    if (size > limit) {
      const remedy = 'move inline manifests and large files out of its patches, into `manifests`';
      problems.push({ path: name, message: `needs ${size} bytes of user data, but ${limit} fit; ${remedy}` });
    }
    return [name, new Secret(data)] as const;
  });
  throwProblems('The Hetzner set-up', problems);
  return new Map(entries);
}
