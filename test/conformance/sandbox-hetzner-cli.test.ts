import { execFile } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { startSandbox } from 'taloskit/sandbox';
import { NETWORK } from '../../packages/sandbox/src/hetzner/testing/client.js';
import { describeWithJudges, judge } from '../support/judges.js';

describeWithJudges(['hcloud'], "Hetzner's own command line against the sandbox", () => {
  let sandbox, home;

  beforeAll(async () => {
    sandbox = await startSandbox({ timeScale: 0.0005 });
    home = mkdtempSync(join(tmpdir(), 'hcloud-home-'));
  });
  afterAll(async () => {
    await sandbox.close();
    rmSync(home, { recursive: true });
  });

  async function hcloud(line, token = sandbox.env.HCLOUD_TOKEN) {
    const env = { HOME: home, HCLOUD_ENDPOINT: sandbox.env.HCLOUD_ENDPOINT, HCLOUD_TOKEN: token };
    return (await promisify(execFile)(judge('hcloud'), ['--poll-interval=20ms', ...line.split(' ')], { env })).stdout;
  }

  test('it builds a zone, lists it and deletes it', async () => {
    // Its own request to add a subnet holds a key that the API's document forbids.
    sandbox.hcloud.byHand('POST', '/networks', NETWORK);
    await hcloud('network add-route net --destination 0.0.0.0/0 --gateway 10.1.11.10');
    await hcloud('placement-group create --name spread --type spread');
    await hcloud('firewall create --name wall');
    await hcloud('firewall add-rule wall --direction in --protocol udp --port 61001-61254 --source-ips 0.0.0.0/0');
    const where = '--location nbg1 --placement-group spread --firewall wall';
    await hcloud(`server create --name router --type cpx22 --image debian-13 --label role=router ${where}`);
    await hcloud('server attach-to-network router --network net --ip 10.1.11.10');
    await hcloud('load-balancer create --name front --type lb11 --location nbg1');
    await hcloud('load-balancer attach-to-network front --network net --ip 10.1.11.5');
    await hcloud('load-balancer add-target front --label-selector role=router --use-private-ip');
    await hcloud('load-balancer add-service front --protocol tcp --listen-port 6443 --destination-port 6443');

    expect(await hcloud('server list --selector role=router')).toMatch(/router +running +203\.0\.113\.1 /);
    expect(await hcloud('network describe net')).toContain('10.1.11.10');
    expect(await hcloud('load-balancer describe front')).toMatch(/6443[^]*role=router/);
    expect(await hcloud('firewall describe wall')).toContain('61001-61254');
    expect(await hcloud('primary-ip list')).toContain('203.0.113.1');
    for (const resource of ['load-balancer front', 'server router', 'placement-group spread', 'network net']) {
      await hcloud(resource.replace(' ', ' delete '));
    }
    expect(sandbox.hcloud.list('servers')).toEqual([]);
    expect(sandbox.hcloud.list('networks')).toEqual([]);
  });

  test('it reads the catalogue, and reports refusals', async () => {
    expect(await hcloud('server-type list')).toContain('cax11');
    expect(await hcloud('location list')).toContain('eu-central');
    expect(await hcloud('image list --type snapshot')).toContain('Talos v1.13.9');
    await expect(hcloud('server create --name a --type cx23 --image debian-13')).rejects.toThrow(
      'resource_unavailable',
    );
    await expect(hcloud('server list', 'x'.repeat(64))).rejects.toThrow('unauthorized');
  });
});
