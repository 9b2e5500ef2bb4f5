// What a restore does to a watcher, on real etcd and a real API server.
import { once } from 'node:events';
import { cpSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { checkSnapshot } from '@taloskit/talos-client';
import { kubernetesCredentials } from '@taloskit/talos-config';
import { LEAST_RAISED_REVISION, raiseRevision } from '../../packages/talos-apply/src/restore-revision.js';
import { useRig } from '../kubernetes/rig.js';
import { startReal } from '../kubernetes/servers.js';
import { describeWithJudges } from '../support/judges.js';
import { configMap } from '../support/workloads.js';

async function send(url, tls, body = undefined) {
  const call = request(url, { ...tls, method: body ? 'POST' : 'GET', agent: false }).end(JSON.stringify(body));
  const [reply] = await once(call, 'response');
  return reply;
}

const jsonLines = async (reply) => (await text(reply)).split('\n').flatMap((line) => (line ? JSON.parse(line) : []));

describeWithJudges(['etcd', 'kube-apiserver'], 'a real restore', () => {
  const rig = useRig((secrets, folder) => startReal(secrets, folder, { controllers: false }));
  const put = (name) => rig.put(configMap(name, {}, rig.ns));
  const names = async () =>
    (await rig.kube.list({ apiVersion: 'v1', kind: 'ConfigMap', namespace: rig.ns })).map((it) => it.metadata.name);

  async function askEtcd(path, body) {
    const { url, files } = rig.server.etcd;
    const [ca, cert, key] = [files.ca, files.crt, files.key].map((file) => readFileSync(file));
    return jsonLines(await send(`${url}/v3/${path}`, { ca, cert, key }, body));
  }

  /**
   * Takes a snapshot, and gives a function that brings etcd back from it. Talos would make a new raft log to go with
   * the database. Here the log is the one from the time of the snapshot, which leaves the revision just the same.
   */
  async function backUp() {
    const chunks = await askEtcd('maintenance/snapshot', {});
    const snapshot = Buffer.concat(chunks.map(({ result }) => Buffer.from(result.blob, 'base64')));
    const { data } = rig.server.etcd;
    const copy = join(rig.folder, 'backup');
    cpSync(data, copy, { recursive: true, filter: (file) => !file.endsWith('.tmp') });
    return async (prepare) => {
      const prepared = prepare(snapshot);
      checkSnapshot(prepared);
      await rig.server.stop();
      rmSync(data, { recursive: true });
      cpSync(copy, data, { recursive: true });
      writeFileSync(join(data, 'member/snap/db'), prepared.subarray(0, -32));
      await rig.server.startApi();
    };
  }

  /** Resumes a watch as client-go does. Gives a function that tells the first thing that it hears. */
  async function watchFrom(revision) {
    const { ca, crt, key } = kubernetesCredentials(rig.secrets);
    const path = `api/v1/namespaces/${rig.ns}/configmaps?watch=1&resourceVersion=${revision}`;
    const reply = await send(`https://${rig.server.endpoint}/${path}`, { ca, cert: crt, key: key.reveal() });
    expect(reply.statusCode).toBe(200);
    return async () => {
      let heard = '';
      for await (const chunk of reply) if ((heard += chunk).includes('\n')) break;
      const { type, object } = JSON.parse(heard.split('\n')[0]);
      return `${type} ${object.metadata.name ?? object.code}`;
    };
  }

  test('leaves a watcher from before it deaf, unless the revision is raised', async () => {
    // A cluster that was never restored lacks the file by which one that was is known.
    expect(readdirSync(join(rig.server.etcd.data, 'member/snap'))).toEqual(['db']);
    await put('kept');
    const restore = await backUp();
    for (let count = 0; count < 100; count++) await put(`lost-${count}`);
    const lastHeard = await rig.kube.revision();

    await restore((snapshot) => snapshot);

    expect(await names()).toEqual(['kept']);
    const deaf = await watchFrom(lastHeard);
    let missed = 0;
    while (BigInt((await put(`new-${missed}`)).metadata.resourceVersion) <= lastHeard) missed++;
    // No error, no word of the 100 objects that are gone, and none of the new ones until etcd has caught up.
    expect(await deaf()).toBe(`ADDED new-${missed}`);
    expect(missed).toBeGreaterThan(0);

    await restore(raiseRevision);

    // To a 410, client-go answers by listing again.
    expect(await (await watchFrom(lastHeard))()).toBe('ERROR 410');
    expect(await names()).toEqual(['kept']);
    const listedAt = await rig.kube.revision();
    expect(listedAt).toBeGreaterThanOrEqual(LEAST_RAISED_REVISION);
    const hearing = await watchFrom(listedAt);
    await put('after');
    expect(await hearing()).toBe('ADDED after');

    // The database goes on working: it can be compacted and rewritten.
    const revision = await rig.kube.revision();
    expect(await askEtcd('kv/compaction', { revision: `${revision}`, physical: true })).toMatchObject([{ header: {} }]);
    expect(await askEtcd('maintenance/defragment', {})).toEqual([{}]);
    expect(await names()).toEqual(['after', 'kept']);
  }, 400_000);
});
