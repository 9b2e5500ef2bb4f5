// The files that tell when things happened on a node. Their times are simulated seconds after a fixed day.
import { minorOf } from '../config/versions.js';
import type { TalosNode } from './node.js';

const FIRST_DAY = Date.UTC(2026, 0, 1) / 1000;

export const unixTime = (simulated: number) => BigInt(Math.floor(FIRST_DAY + simulated));

/** When each file in the folder was written. Undefined if there is no such folder. */
export function datedFiles({ ephemeral, release }: TalosNode, folder: string): Record<string, number> | undefined {
  const { etcd, kubeletCertifiedAt: certifiedAt } = ephemeral;
  if (folder === '/var/lib/kubelet/pki')
    return certifiedAt === undefined ? undefined : { 'kubelet-client-2026-01-01-00-00-00.pem': certifiedAt };
  if (folder !== '/var/lib/etcd/member/snap' || !etcd?.member.name) return undefined;
  // Up to etcd 3.6, a restore writes a raft snapshot of the first term and index.
  const { addedAt, restored } = etcd.member;
  const hasMark = restored && minorOf(release.version) < 14;
  return { db: addedAt, ...(hasMark && { '0000000000000001-0000000000000001.snap': addedAt }) };
}
