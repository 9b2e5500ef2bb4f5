import { parseVersion } from '@taloskit/core';
import type { Objection } from '@taloskit/engine';
import { parseInstallerImage } from '@taloskit/image-factory';
import { describeConfig } from '@taloskit/talos-config';
import type { NodeState } from '../observe.js';
import type { TargetNode } from './input.js';

/** To whatever gives a node the config of an older Talos minor than it runs, which as a rule is from a stale file. */
export function downgradeObjections(node: TargetNode, live: NodeState | undefined): Objection[] {
  if (!live?.reachable) return [];
  const { version = live.version } = parseInstallerImage(describeConfig(node.config.reveal()).installer ?? '');
  const [from, to] = [parseVersion(live.version), parseVersion(version)];
  if ((to.major - from.major || to.minor - from.minor) >= 0) return [];
  return [
    {
      reason: `This would downgrade ${node.name} from Talos ${from.tag} to ${to.tag}.`,
      hint: `Set the Talos version to ${from.tag} or later, or pass --allow-downgrade.`,
      liftedBy: 'allowDowngrade',
    },
  ];
}
