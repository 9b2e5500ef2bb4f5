// The steps that fit Flannel's MTU to KubeSpan's.
import { NotYet, hasCode, retry, valueAt, waitFor, type CallOptions } from '@taloskit/core';
import type { KubeClient } from '@taloskit/kube-client';
import { bootstrapManifests, type Fleet } from './fleet.js';
import { FLANNEL_CONFIG, changeMtu, mtuChange, mtuIn, netConfIn } from './kubernetes/flannel-mtu.js';
import { restartFirstPods, rollFlannel } from './kubernetes/flannel-mtu.js';
import { waitForKubernetes } from './readiness.js';

/** For Talos to create its manifests, and for Flannel to start again. */
const STEP_MS = 2 * 60_000;
/** Allows for clocks that differ. */
const NEW_CLUSTER_MS = 10 * 60_000;

/** For a live cluster. Pods keep their MTU until they are made again. `mtu` is KubeSpan's, if that is on. */
export async function setPodMtu(fleet: Fleet, mtu: number | undefined, options: CallOptions): Promise<void> {
  const kube = await fleet.kube(options);
  const ofTalos = netConfIn(await bootstrapManifests(fleet, options));
  const live = await retry(() => kube.get(FLANNEL_CONFIG, options), options);
  const change = live && ofTalos && mtuChange(live, { ofTalos, mtu });
  if (change) await changeMtu(kube, { ...change, restart: () => rollFlannel(kube, options) }, options);
}

/** Follows the first bootstrap. No config can do this, so the pods that were quicker are started again. */
export async function setFirstPodMtu(fleet: Fleet, mtu: number, options: CallOptions): Promise<void> {
  const wait = { ...options, timeoutMs: Math.min(STEP_MS, fleet.nodeTimeoutMs), intervalMs: 1000, hint: '' };
  const rendered = async () => netConfIn(await bootstrapManifests(fleet, options));
  if (mtuIn(await rendered()) !== undefined) return;
  await waitForKubernetes(fleet, options);
  const kube = await fleet.kube(options);
  if (!(await isNew(kube, options))) return;
  const created = async () => {
    const [live, ofTalos] = await Promise.all([kube.get(FLANNEL_CONFIG, options), rendered()]);
    return live && ofTalos ? mtuChange(live, { ofTalos, mtu }) : new NotYet('Talos has yet to create it');
  };
  try {
    const change = await waitFor("Flannel's configuration", created, wait);
    if (change) await changeMtu(kube, { ...change, restart: () => restartFirstPods(kube, wait) }, options);
  } catch (error) {
    // The next plan shows what is left, and the waits for the nodes tell why.
    if (!hasCode(error, 'timeout')) throw error;
  }
}

/** Control planes that were silent when the plan was made may have turned out to hold a cluster. */
async function isNew(kube: KubeClient, options: CallOptions): Promise<boolean> {
  const system = { apiVersion: 'v1', kind: 'Namespace', name: 'kube-system' };
  const created = valueAt(await retry(() => kube.get(system, options), options), 'metadata', 'creationTimestamp');
  return typeof created !== 'string' || Date.now() - Date.parse(created) < NEW_CLUSTER_MS;
}
