// Marks on a Node of what it did not keep, so that an unattended run does not try the same for ever.
import { createHash } from 'node:crypto';
import { retry, type CallOptions, type Secret } from '@taloskit/core';
import type { KubeNode } from '@taloskit/kube-client';
import type { Fleet, NodeRef } from './fleet.js';
import { withKubeNode } from './readiness.js';

type Attempt = 'installer' | 'config';

const annotationOf = (attempt: Attempt) => `taloskit/tried-${attempt}`;

export const triedOn = (kubeNode: KubeNode | undefined, attempt: Attempt) =>
  kubeNode?.annotations[annotationOf(attempt)];

export const configMark = (config: Secret) => createHash('sha256').update(config.reveal()).digest('hex').slice(0, 16);

/** A `mark` of null takes it off. */
export function markTried(
  fleet: Fleet,
  node: NodeRef,
  { attempt, mark }: { attempt: Attempt; mark: string | null },
  options: CallOptions,
): Promise<void> {
  const edit = () => ({ annotations: { [annotationOf(attempt)]: mark } });
  return withKubeNode(fleet, node, options, async (kube, name) => {
    await retry(() => kube.updateNode(name, edit, options), options);
  });
}
