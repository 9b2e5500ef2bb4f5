// What a restore does to the kubelet and the pods of a node that stays up through it.
import type { KubeCluster } from '../../kubernetes/index.js';
import { MIRROR } from '../../kubernetes/nodes.js';
import { keyOf } from '../../kubernetes/store.js';

/** The watches that one boot holds open. Any pod may have some, as kube-proxy, a CNI, CoreDNS and operators do. */
export class Watchers {
  #kube: KubeCluster | undefined;
  #kubeletStart: Date | undefined;
  #isForgotten = false;
  #heardOf: ReadonlySet<string | undefined> | undefined;
  /** NAMESPACE/NAME by uid. */
  #deafPods = new Map<string | undefined, string>();

  /** A kubelet registers its Node once, and not again when it turns out to be missing. */
  get isForgotten(): boolean {
    return this.#isForgotten;
  }

  /** The uids of the only pods that the kubelet knows, if it is deaf. */
  get heardOf(): ReadonlySet<string | undefined> | undefined {
    return this.#heardOf;
  }

  /** The node has reached an API server. Each watch resumes from the last revision that it heard of. */
  resume(kube: KubeCluster, name: string, kubeletStart: Date | undefined): void {
    const before = this.#kube;
    if (before && before !== kube) {
      const pods = before
        .list('Pod')
        .filter((pod) => pod.spec?.nodeName === name && !pod.metadata.annotations?.[MIRROR]);
      const isDeaf = !kube.isHeardFrom(before.revision);
      this.#deafPods = new Map(isDeaf ? pods.map(({ metadata }) => [metadata.uid, keyOf(metadata)]) : []);
      this.#heardOf = isDeaf ? new Set(this.#deafPods.keys()) : undefined;
      this.#isForgotten = !kube.list('Node').some(({ metadata }) => metadata.name === name);
    }
    if (kubeletStart !== this.#kubeletStart) [this.#heardOf, this.#isForgotten] = [undefined, false];
    [this.#kube, this.#kubeletStart] = [kube, kubeletStart];
  }

  /** "kubelet", and NAMESPACE/NAME of pods. A pod that was deleted runs on until the kubelet hears of that. */
  deaf(): string[] {
    if (this.#deafPods.size === 0 && !this.#heardOf) return [];
    const running = this.#heardOf ?? new Set(this.#kube?.list('Pod').map(({ metadata }) => metadata.uid));
    const pods = [...this.#deafPods].flatMap(([uid, name]) => (running.has(uid) ? name : []));
    return [...(this.#heardOf ? ['kubelet'] : []), ...pods.sort()];
  }
}
