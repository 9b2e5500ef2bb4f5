// The DaemonSet and Deployment controllers and the scheduler. Rollouts replace all pods at once.
import { createHash } from 'node:crypto';
import { DAEMON_SET, DEPLOYMENT, NODE, POD } from './catalog.js';
import { isReady, isTerminating, type ApiObject, type Spec } from './model.js';
import type { Registry } from './registry.js';
import { selects, tolerates } from './selectors.js';
import type { Store } from './store.js';

const REVISION = 'controller-revision-hash';
const revisions = new WeakMap<ApiObject, string>();

function revisionOf(workload: ApiObject): string {
  const revision =
    revisions.get(workload) ??
    createHash('sha256').update(JSON.stringify(workload.spec?.template)).digest('hex').slice(0, 10);
  revisions.set(workload, revision);
  return revision;
}

const isCurrent = (workload: ApiObject, pod: ApiObject) => pod.metadata.labels?.[REVISION] === revisionOf(workload);

function fits(pod: Spec, { metadata, spec }: ApiObject, ignored: (key: string, effect: string) => boolean): boolean {
  return (
    (spec?.taints ?? []).every(
      (taint) => taint.effect === 'PreferNoSchedule' || ignored(taint.key, taint.effect) || tolerates(pod, taint),
    ) && selects({ matchLabels: pod.nodeSelector }, metadata.labels)
  );
}

export class Workloads {
  readonly #store: Store;
  readonly #registry: Registry;

  constructor(store: Store, registry: Registry) {
    this.#store = store;
    this.#registry = registry;
  }

  runDaemonsOn(node: ApiObject): void {
    const pods = this.#store.podsOn(node.metadata.name);
    for (const daemonSet of this.#store.all(DAEMON_SET)) {
      const pod = pods.find(({ metadata }) => metadata.ownerReferences?.[0]?.uid === daemonSet.metadata.uid);
      // DaemonSet pods tolerate the taints for a Node's conditions, and NoSchedule does not evict a running pod.
      const wanted = fits(
        daemonSet.spec?.template?.spec ?? {},
        node,
        (key, effect) => key.startsWith('node.kubernetes.io/') || (pod !== undefined && effect === 'NoSchedule'),
      );
      if (!pod && wanted) this.#start(daemonSet, node.metadata.name);
      if (pod && !(wanted && isCurrent(daemonSet, pod))) this.#registry.delete(POD, pod.metadata);
    }
  }

  countDaemons(): void {
    for (const daemonSet of this.#store.all(DAEMON_SET)) {
      const pods = this.#store.podsOwnedBy(daemonSet);
      const ready = pods.filter((pod) => isReady(pod) && !isTerminating(pod)).length;
      const status = {
        observedGeneration: daemonSet.metadata.generation,
        desiredNumberScheduled: pods.length,
        currentNumberScheduled: pods.length,
        updatedNumberScheduled: pods.filter((pod) => isCurrent(daemonSet, pod)).length,
        numberReady: ready,
        numberAvailable: ready,
        numberMisscheduled: 0,
      };
      this.#store.put(DAEMON_SET, { ...daemonSet, status });
    }
  }

  scaleDeployments(): void {
    for (const deployment of this.#store.all(DEPLOYMENT)) {
      const { replicas = 1 } = deployment.spec ?? {};
      const pods = this.#store.podsOwnedBy(deployment).filter((pod) => !isTerminating(pod));
      const kept = new Set(pods.filter((pod) => isCurrent(deployment, pod)).slice(0, replicas));
      for (const pod of pods) if (!kept.has(pod)) this.#registry.delete(POD, pod.metadata);
      for (let count = kept.size; count < replicas; count++) this.#start(deployment);
      const ready = [...kept].filter(isReady).length;
      const status = {
        observedGeneration: deployment.metadata.generation,
        replicas,
        updatedReplicas: replicas,
        readyReplicas: ready,
        availableReplicas: ready,
      };
      this.#store.put(DEPLOYMENT, { ...deployment, status });
    }
  }

  /** Each waiting pod goes to the least busy Node that suits it. */
  schedule(): void {
    const waiting = this.#store.podsOn('').filter((pod) => !isTerminating(pod));
    if (waiting.length === 0) return;
    const nodes = this.#store.all(NODE).filter(isReady);
    const load = new Map(nodes.map((node) => [node, this.#store.podsOn(node.metadata.name).length]));
    for (const pod of waiting) {
      let [best, least]: [ApiObject | undefined, number] = [undefined, Infinity];
      for (const [node, count] of load) {
        if (count < least && fits(pod.spec ?? {}, node, () => false)) [best, least] = [node, count];
      }
      if (!best) continue;
      load.set(best, least + 1);
      this.#store.put(POD, { ...pod, spec: { ...pod.spec, nodeName: best.metadata.name } });
    }
  }

  #start(workload: ApiObject, nodeName?: string): void {
    const { name, namespace, uid = '' } = workload.metadata;
    const { metadata, spec } = workload.spec?.template ?? {};
    // No ReplicaSet is stored: the Deployment stands in for it.
    const owner =
      workload.kind === 'Deployment'
        ? { kind: 'ReplicaSet', name: `${name}-${revisionOf(workload)}` }
        : { kind: workload.kind, name };
    this.#store.put(POD, {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: {
        name: `${owner.name}-${this.#store.revision.toString(36).padStart(5, 'x')}`,
        namespace,
        labels: { ...metadata?.labels, [REVISION]: revisionOf(workload) },
        annotations: metadata?.annotations,
        ownerReferences: [{ apiVersion: 'apps/v1', ...owner, uid, controller: true }],
      },
      spec: { ...spec, nodeName: nodeName ?? spec?.nodeName },
      status: { phase: 'Pending' },
    });
  }
}
