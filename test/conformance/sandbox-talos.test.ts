import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, test } from '@jest/globals';
import { formatSecrets, parseKubeconfig, talosconfig } from '@taloskit/talos-config';
import { secrets } from '../../packages/sandbox/src/world/testing/configs.js';
import { Rig, until } from '../../packages/sandbox/src/world/testing/rig.js';
import { describeWithJudges, judge } from '../support/judges.js';

const [FIRST, SECOND, WORKER] = ['10.9.0.11', '10.9.0.12', '10.9.0.21'];

describeWithJudges(['talosctl'], 'talosctl and simulated nodes', () => {
  const home = mkdtempSync(join(tmpdir(), 'taloskit-talosctl-'));
  afterAll(() => rmSync(home, { recursive: true }));
  const read = (name) => readFileSync(join(home, name), 'utf8');

  async function talosctl(...args) {
    const env = { HOME: home, TALOSCONFIG: join(home, 'ours') };
    return (await promisify(execFile)(judge('talosctl'), args, { cwd: home, env, timeout: 60_000 })).stdout;
  }

  test.each(['v1.11.6', 'v1.12.6', 'v1.13.9'])('it creates and operates a cluster of Talos %s', async (version) => {
    const rig = new Rig({ timeScale: 0.002 });
    const { world } = rig;
    writeFileSync(join(home, 'secrets.yaml'), formatSecrets(secrets).reveal());
    const contract = version === 'v1.11.6' ? 'v1.11' : 'v1.12';
    const options = [
      '--with-secrets=secrets.yaml',
      `--talos-version=${contract}`,
      '--kubernetes-version=1.34.1',
      '--force',
    ];
    await talosctl('gen', 'config', 'demo', `https://${FIRST}:6443`, ...options);
    const config = read('controlplane.yaml');
    world.addMachine({ name: 'first', address: FIRST, version, config });
    world.addMachine({ name: 'second', address: SECOND, version, config });
    const worker = world.addMachine({ name: 'worker', address: WORKER, version });
    const endpoints = [`127.0.0.1:${await rig.port(FIRST)}`];
    writeFileSync(join(home, 'ours'), talosconfig({ secrets, cluster: 'demo', endpoints }).reveal());
    await rig.settle();

    await talosctl('apply-config', '--insecure', '-n', `127.0.0.1:${await rig.port(WORKER)}`, '-f', 'worker.yaml');
    await talosctl('bootstrap', '-n', FIRST);
    await rig.healthy();
    await expect(talosctl('bootstrap', '-n', SECOND)).rejects.toThrow(/AlreadyExists/);

    expect(await talosctl('version', '-n', `${SECOND},${WORKER}`)).toMatch(
      new RegExp(`${WORKER}\\s+Tag:\\s+${version}`),
    );
    expect(await talosctl('etcd', 'members', '-n', FIRST)).toMatch(/second\s+https:\/\/10.9.0.12:2380/);
    expect(await talosctl('service', '-n', FIRST)).toMatch(/etcd\s+Running\s+OK/);
    expect(await talosctl('get', 'machineconfig', 'v1alpha1', '-n', WORKER, '-o', 'yaml')).toContain('type: worker');

    await talosctl('kubeconfig', 'kubeconfig', '--force', '--merge=false', '-n', FIRST);
    expect(parseKubeconfig(read('kubeconfig')).server).toBe(`https://${FIRST}:6443`);

    await talosctl('patch', 'machineconfig', '-n', WORKER, '-p', '{"machine":{"nodeLabels":{"tier":"web"}}}');
    await until(() => world.kube.list('Node').some(({ metadata }) => metadata.labels.tier === 'web'));
    await talosctl('apply-config', '-n', WORKER, '-f', 'worker.yaml', '--mode=staged');
    expect(worker.activeConfig).toContain('tier: web');

    const bootId = worker.bootId;
    await talosctl('reboot', '-n', WORKER);
    expect([worker.bootId === bootId, worker.ready, worker.activeConfig]).toEqual([false, true, read('worker.yaml')]);
  });
});
