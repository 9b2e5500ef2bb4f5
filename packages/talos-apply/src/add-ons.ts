// The workloads that every other pod needs: the CNI, kube-proxy and CoreDNS.
import { valueAt } from '@taloskit/core';

const CNI_NAME = /flannel|cilium|calico|canal|weave-net|kube-router|kube-ovn|antrea|\bcni\b/;
const CNI_FOLDER = '/etc/cni';

export const nameOf = (object: unknown) => String(valueAt(object, 'metadata', 'name'));
const podSpecOf = (object: unknown) =>
  valueAt(object, 'kind') === 'Pod' ? valueAt(object, 'spec') : valueAt(object, 'spec', 'template', 'spec');

/** A DaemonSet that writes where the container runtime looks for a CNI, or has the name of a known one. */
export function isCni(object: unknown): boolean {
  if (valueAt(object, 'kind') !== 'DaemonSet') return false;
  const volumes = valueAt(podSpecOf(object), 'volumes');
  const isCniFolder = (volume: unknown) => String(valueAt(volume, 'hostPath', 'path')).startsWith(CNI_FOLDER);
  return CNI_NAME.test(nameOf(object)) || (Array.isArray(volumes) && volumes.some(isCniFolder));
}

/** Before there is a CNI only pods on the host's network start, so nothing else can be its operator or installer. */
export function mayBringCni(object: unknown): boolean {
  return valueAt(object, 'kind') === 'DaemonSet' ? isCni(object) : valueAt(podSpecOf(object), 'hostNetwork') === true;
}

export interface Rollout {
  /** Absent once every pod is of the current template, and available. */
  readonly fault?: string;
  readonly updated: number;
}

/** Judges a DaemonSet or Deployment by its controller's counts. Ready pods prove nothing: they may all be old. */
export function rolloutOf(workload: unknown): Rollout {
  const count = (...path: string[]) => Number(valueAt(workload, ...path) ?? 0);
  const status = (field: string) => count('status', field);
  const [wanted, total, updated, available] =
    valueAt(workload, 'kind') === 'DaemonSet'
      ? [status('desiredNumberScheduled'), 0, status('updatedNumberScheduled'), status('numberAvailable')]
      : [count('spec', 'replicas'), status('replicas'), status('updatedReplicas'), status('availableReplicas')];
  // Such a one keeps its old pods until its owner says otherwise.
  const isManual =
    valueAt(workload, 'spec', 'updateStrategy', 'type') === 'OnDelete' || valueAt(workload, 'spec', 'paused') === true;
  const reason = [
    status('observedGeneration') < count('metadata', 'generation') && 'its latest change has not been taken up yet',
    !isManual && updated < wanted && `${updated} of ${wanted} pods are updated`,
    !isManual && total > updated && 'old pods still run',
    available < wanted && `${available} of ${wanted} pods are available`,
  ].find((each) => each !== false);
  return { fault: reason && `${nameOf(workload)}: ${reason}`, updated };
}
