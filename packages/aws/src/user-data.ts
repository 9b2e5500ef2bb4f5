import { gzipSync } from 'node:zlib';
import { isNode, routerCloudInit, testClientCloudInit, type ServerSpec } from '@taloskit/cloud-kit';
import { Secret, type ClusterConfigs, type Problem } from '@taloskit/core';
import { optionOf } from './preflight.js';
import type { Site } from './recipe.js';

const LIMIT = 16_384;
/** Real addresses are longer than stand-ins, and compress less well. */
const STAND_IN_ALLOWANCE = 256;

/** In base64. Compressed only when it must be, so that it stays readable; Talos and cloud-init both unpack gzip. */
export function userDataOf(site: Site, spec: ServerSpec, configs: ClusterConfigs): Secret | Problem {
  const path = `${site.name}.${optionOf(spec)}`;
  const debian = () => (spec.role === 'router' ? routerCloudInit(site.home.pool.zone.cidr) : testClientCloudInit({}));
  const text = isNode(spec) ? configs.nodes[spec.name]?.reveal() : debian();
  if (text === undefined)
    return { path, message: `has no config for ${spec.name}; pass this zone's pool to talosConfig` };
  const plain = Buffer.from(text);
  const packed = plain.length <= LIMIT ? plain : gzipSync(plain, { level: 9 });
  const isFinal = packed === plain || Object.values(configs.platforms).every(({ reserved }) => reserved);
  const size = packed.length + (isFinal ? 0 : STAND_IN_ALLOWANCE);
  if (size <= LIMIT) return new Secret(packed.toString('base64'));
  const remedy = 'move inline manifests to `manifests`';
  return {
    path,
    message: `gives ${spec.name} a config of ${size} bytes even compressed, and AWS takes ${LIMIT}; ${remedy}`,
  };
}
