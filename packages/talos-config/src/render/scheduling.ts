// Lets a control plane take ordinary pods, unless a patch or the pool's taints have a say in that.
import { omit } from 'es-toolkit/object/omit';
import type { Taint } from '@taloskit/core';
import { documentOf, type Config, type ConfigDocument } from '../documents/config.js';
import { asMapping } from '../fields/value.js';
import { CONTROL_PLANE_ROLE } from '../live/describe.js';
import type { LoadedPatch } from '../patches/loaded-patch.js';
import { FIRST_WITH_KUBE_DOCUMENTS } from './base-options.js';
import { main } from './settings.js';

export function schedulingSettings(contract: number): ConfigDocument[] {
  return contract < FIRST_WITH_KUBE_DOCUMENTS ? [main({ cluster: { allowSchedulingOnControlPlanes: true } })] : [];
}

/** From contract 1.14 the taint is written out. It is left to a patch that names it, which may be to delete it. */
export function withoutRoleTaint(config: Config, own: readonly Taint[], patches: readonly LoadedPatch[]): Config {
  const node = config.get('KubeNodeConfig');
  const isPatched = patches.some((patch) => patch.originOf(`KubeNodeConfig.taints.${CONTROL_PLANE_ROLE}`));
  if (!node || isPatched || own.some(({ key }) => key === CONTROL_PLANE_ROLE)) return config;
  const taints = omit(asMapping(node.body.taints), [CONTROL_PLANE_ROLE]);
  return new Map(config).set(node.id, documentOf(node.kind, { ...node.body, taints }));
}
