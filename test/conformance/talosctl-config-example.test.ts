import { mkdtempSync, readFileSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, jest, test } from '@jest/globals';
import { documentsOf } from '../../packages/talos-config/src/testing/clusters.js';
import { describeWithJudges } from '../support/judges.js';
import { talosctlWorkspace } from './support/talosctl-workspace.js';

describeWithJudges(['talosctl'], 'the autoscaled pools example', () => {
  const talosctl = talosctlWorkspace();
  const folder = mkdtempSync(join(tmpdir(), 'taloskit-pools-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  test('writes valid configs for each region, and a private talosconfig', async () => {
    jest.replaceProperty(process, 'argv', ['node', 'autoscaled-pools', folder]);
    jest.spyOn(console, 'log').mockImplementation(() => {});
    await import('../../examples/autoscaled-pools.js');

    const read = (name) => readFileSync(join(folder, name), 'utf8');
    const configs = readdirSync(folder).filter((name) => /^(controlplane|web)-/.test(name));
    const verdicts = await Promise.all(configs.map((name) => talosctl.validate(read(name))));
    expect(verdicts).toMatchObject(Array(4).fill({ ok: true }));
    expect(documentsOf(read('controlplane-de-muc-1.yaml'))[0].machine).toMatchObject({
      network: { interfaces: [{ vip: { ip: '10.1.21.5' } }] },
      nodeLabels: { 'topology.kubernetes.io/region': 'de-muc-1' },
    });
    expect(statSync(join(folder, 'talosconfig')).mode & 0o777).toBe(0o600);
  });
});
