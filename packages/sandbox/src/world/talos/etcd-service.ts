import { DURATIONS } from '../durations.js';
import { passes } from '../network/addresses.js';
import { reaches } from '../network/reach.js';
import { all, when, type Chain } from '../steps.js';
import type { Boot } from './boot.js';
import type { ConfiguredNode } from './configured-node.js';
import { findControlPlane } from './control-planes.js';
import { ETCD_PORTS, EtcdCluster, healthyEtcd } from './etcd-cluster.js';
import { unpackSnapshot } from './etcd-snapshot.js';
import type { TalosNode } from './node.js';

const ETCD_IMAGE = 'registry.k8s.io/etcd:v3.6.8';

function found({ node, boot }: ConfiguredNode, address: string, ready: Chain): void {
  const request = boot.bootstrap ?? { chain: 0, recover: false, skipHashCheck: false };
  const chain = boot.steps.hold('etcd-init', all(ready, request.chain), DURATIONS.etcdInit);
  if (chain === undefined) return;
  boot.steps.forget('etcd-init');
  boot.bootstrap = undefined;
  const { realm, ephemeral } = node;
  try {
    const cluster = new EtcdCluster(
      realm,
      request.recover ? unpackSnapshot(ephemeral.recoverySnapshot, request) : undefined,
    );
    const member = cluster.add(node, address);
    member.name = node.hostname;
    ephemeral.etcd = { cluster, member, chain };
    realm.clusters.push(cluster);
    realm.records.bootstraps.push({ ...node.entry, recovered: request.recover });
  } catch (error) {
    boot.etcdHalt = { state: 'Failed', message: `error recovering from the snapshot: ${(error as Error).message}` };
  }
}

function join({ node, boot, config }: ConfiguredNode, address: string, ready: Chain): void {
  const peer = findControlPlane(node, ETCD_PORTS.client, (other) => {
    const trusted = other.boot?.config?.field('cluster.etcd.ca.crt') === config.field('cluster.etcd.ca.crt');
    if (!trusted || !healthyEtcd(other)) return undefined;
    return all(other.boot?.steps.chain('etcd'), reaches(node, other, ETCD_PORTS.client));
  });
  const cluster = peer && healthyEtcd(peer.node);
  const asked = boot.steps.hold('etcd-join', all(ready, peer?.chain), DURATIONS.etcdJoin);
  if (asked === undefined || !cluster) return;
  try {
    const namesake = cluster.members.find(({ name }) => name === node.hostname);
    if (namesake) cluster.remove(namesake);
    node.ephemeral.etcd = { cluster, member: cluster.add(node, address), chain: Math.max(asked, cluster.chain) };
  } catch (error) {
    boot.joinRefusal = `error adding member: ${(error as Error).message}`;
  }
}

/** Founds or joins a cluster if the node has no data, and runs its member. */
export function runEtcd(running: ConfiguredNode, prepared: Chain): void {
  const { node, boot, config, pull } = running;
  const { steps } = boot;
  const { address, realm } = node;
  const advertised = address && passes(address, config.texts('cluster.etcd.advertisedSubnets'));
  const preparing = steps.hold('etcd-prepare', when(advertised && !boot.etcdHalt, prepared), 0);
  const ready = pull(config.field('cluster.etcd.image') ?? ETCD_IMAGE, preparing);
  if (address && !node.ephemeral.etcd) {
    (boot.bootstrap || config.field('machine.type') === 'init' ? found : join)(running, address, ready);
  }

  const data = node.ephemeral.etcd;
  const belongs = data?.cluster.members.includes(data.member);
  const started = steps.hold('etcd', when(belongs, all(ready, data?.chain)), DURATIONS.etcdStart);
  if (!data || started === undefined) return;
  const { cluster, member } = data;
  member.name = node.hostname;
  member.stoppedBy = undefined;
  if (!cluster.leader) cluster.elect('call');
  if (member.learner) {
    const promoted = steps.hold('etcd-promotion', when(cluster.serves(member), started), DURATIONS.etcdPromotion);
    if (promoted === undefined) return;
    member.learner = false;
    cluster.chain = promoted;
    realm.changed('call');
  }
  const joined = steps.chain('etcd-promotion') ?? started;
  steps.once('etcd-up', when(cluster.serves(member), joined), 0);
  steps.hold('etcd-sick', when(!cluster.serves(member), 0), DURATIONS.etcdHealthCheck);
}

/** Takes the node's member out of its cluster, and empties its data directory. */
export function leaveEtcd(node: TalosNode, boot: Boot): void {
  const data = node.ephemeral.etcd;
  if (!data || !healthyEtcd(node)) throw new Error('etcdserver: no leader, or the local member is not healthy');
  data.cluster.remove(data.member);
  node.ephemeral.etcd = undefined;
  boot.etcdHalt = { state: 'Finished', message: 'Service finished successfully' };
  node.advance();
}
