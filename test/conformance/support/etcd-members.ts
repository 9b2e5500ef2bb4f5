// Two etcd clusters with one set of controls: real processes on loopback, and the sandbox's. Members go by name.
// Every request is made of the first member, "a", and demands a leader, as Talos's do.
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Clock } from '../../../packages/sandbox/src/clock.js';
import { Records } from '../../../packages/sandbox/src/world/records.js';
import { EtcdCluster } from '../../../packages/sandbox/src/world/talos/etcd-cluster.js';
import { Traffic } from '../../../packages/sandbox/src/traffic.js';
import { until } from '../../kubernetes/rig.js';
import { freePorts, runJudge } from '../../kubernetes/servers.js';

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];

/** How long etcd must have been connected to a peer to count it as healthy. */
export const HEALTHY_AFTER_SECONDS = 5;

export async function realMembers() {
  const folder = mkdtempSync(join(tmpdir(), 'taloskit-etcd-'));
  const urls = (await freePorts(2 * NAMES.length)).map((port) => `http://127.0.0.1:${port}`);
  const [clientUrl, peerUrl] = [0, 1].map((offset) => (name) => urls[2 * NAMES.indexOf(name) + offset]);
  const thisSecond = () => Math.floor(Date.now() / 1000);
  const [ids, addedIn, listed, running] = [new Map(), new Map(), new Set(['a']), new Map()];
  const idOf = (name) => ids.get(name) ?? '1';

  async function ask(path, body = {}, name = 'a') {
    const headers = { 'Grpc-Metadata-hasleader': 'true' };
    // What was passed to a leader that has just gone is never answered. Only a write is safe to repeat early.
    const signal = AbortSignal.timeout(path === 'kv/put' ? 1000 : 30_000);
    const request = { method: 'POST', headers, body: JSON.stringify(body), signal };
    const reply = await fetch(`${clientUrl(name)}/v3/${path}`, request);
    const answer = await reply.json();
    if (!reply.ok) throw new Error(answer.message);
    return answer;
  }
  const metrics = async () => (await fetch(`${clientUrl('a')}/metrics`)).text();
  const isConnected = async (name) =>
    new RegExp(`^etcd_network_active_peers.*Remote="${BigInt(idOf(name)).toString(16)}"} 1$`, 'm').test(
      await metrics(),
    );
  const succeeds = (call) => call.then(Boolean, () => false);

  const etcd = {
    now: () => performance.now() / 1000,
    wait: (seconds) => sleep(seconds * 1000),
    async start(name) {
      const flags = {
        name,
        'data-dir': join(folder, name),
        'listen-client-urls': clientUrl(name),
        'advertise-client-urls': clientUrl(name),
        'listen-peer-urls': peerUrl(name),
        'initial-advertise-peer-urls': peerUrl(name),
        'initial-cluster': [...listed].map((each) => `${each}=${peerUrl(each)}`).join(),
        'initial-cluster-state': name === 'a' ? 'new' : 'existing',
      };
      running.set(name, runJudge('etcd', flags, folder));
      await until(`etcd ${name}`, async () => {
        running.get(name).throwIfStopped();
        return (await succeeds(ask('maintenance/status', {}, name))) && (name === 'a' || isConnected(name));
      });
      ids.set(name, (await ask('maintenance/status', {}, name)).header.member_id);
    },
    async stop(name) {
      await running.get(name).kill();
      await until(`the loss of ${name}`, async () => !(await isConnected(name)));
    },
    async add(name) {
      // An id is made of the peer URL and the second, and is never accepted twice.
      await until('a new second', () => thisSecond() !== addedIn.get(name));
      const { member } = await ask('cluster/member/add', { peerURLs: [peerUrl(name)], isLearner: true });
      ids.set(name, member.ID);
      addedIn.set(name, thisSecond());
      listed.add(name);
    },
    async remove(name) {
      await ask('cluster/member/remove', { ID: idOf(name) });
      listed.delete(name);
    },
    promote: (name) => ask('cluster/member/promote', { ID: idOf(name) }),
    async lead(name) {
      const { leader } = await ask('maintenance/status');
      const from = NAMES.find((each) => ids.get(each) === leader);
      await ask('maintenance/transfer-leadership', { targetID: idOf(name) }, from);
      if ((await ask('maintenance/status', {}, from)).leader !== idOf(name)) throw new Error('another member leads');
    },
    write: () => ask('kv/put', { key: btoa('key') }),
    async close() {
      await Promise.all([...running.values()].map((server) => server.kill()));
      rmSync(folder, { recursive: true, force: true });
    },
  };
  await etcd.start('a');
  return etcd;
}

export async function simulatedMembers() {
  const [members, running] = [new Map(), new Set()];
  /** With no Talos around it, which would join and promote by itself. */
  class BareCluster extends EtcdCluster {
    runs = (member) => running.has(member) && this.members.includes(member);
    reaches = () => true;
  }
  const clock = new Clock(0.002);
  const changed = () => cluster.elect('call');
  const cluster = new BareCluster({ clock, traffic: new Traffic(), records: new Records(), changed });
  const memberOf = (name) => members.get(name) ?? {};

  const etcd = {
    now: () => clock.now(),
    wait: (seconds) => new Promise((resolve) => clock.after(seconds, resolve)),
    start: (name) => changed(running.add(memberOf(name))),
    stop: (name) => changed(running.delete(memberOf(name))),
    add: (name) => members.set(name, cluster.add({ spec: { name } }, name)),
    remove: (name) => cluster.remove(memberOf(name)),
    promote: (name) => cluster.promote(memberOf(name)),
    lead(name) {
      cluster.moveLeader(memberOf(name));
      if (cluster.leader !== memberOf(name)) throw new Error('another member leads');
    },
    write() {
      if (!cluster.serves(memberOf('a'))) throw new Error('etcdserver: no leader');
    },
    close: () => clock.stop(),
  };
  etcd.add('a');
  etcd.start('a');
  return etcd;
}
