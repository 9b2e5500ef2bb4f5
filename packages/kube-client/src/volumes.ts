import type { KubeObject } from './types.js';

/** A condition on a Node's label or, with the key `metadata.name`, on its name. */
export interface NodeRequirement {
  readonly key: string;
  readonly operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | 'Gt' | 'Lt';
  readonly values?: readonly string[];
}

/** A PersistentVolume. */
export interface KubeVolume {
  readonly name: string;
  /** `other` is storage on the network, such as NFS or iSCSI. */
  readonly source: 'local' | 'hostPath' | 'csi' | 'other';
  /** For `csi`: the name of its CSIDriver. */
  readonly driver?: string;
  readonly claim?: { readonly namespace: string; readonly name: string };
  /** A Node can use the volume if it meets every requirement of one term. With no terms, any can. */
  readonly nodeTerms: readonly (readonly NodeRequirement[])[];
}

interface WireVolume extends KubeObject {
  readonly spec?: Partial<Record<KubeVolume['source'], object>> & {
    readonly csi?: { readonly driver: string };
    readonly claimRef?: KubeVolume['claim'];
    readonly nodeAffinity?: {
      readonly required?: {
        readonly nodeSelectorTerms?: readonly Partial<Record<'matchExpressions' | 'matchFields', NodeRequirement[]>>[];
      };
    };
  };
}

export function toVolume({ metadata, spec = {} }: WireVolume): KubeVolume {
  const { claimRef, nodeAffinity } = spec;
  const terms = nodeAffinity?.required?.nodeSelectorTerms ?? [];
  return {
    name: metadata.name,
    source: (['local', 'hostPath', 'csi'] as const).find((source) => spec[source]) ?? 'other',
    driver: spec.csi?.driver,
    claim: claimRef && { namespace: claimRef.namespace, name: claimRef.name },
    nodeTerms: terms.map(({ matchExpressions = [], matchFields = [] }) => [...matchExpressions, ...matchFields]),
  };
}
