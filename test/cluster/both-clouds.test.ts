import { afterAll, beforeAll, expect, test } from '@jest/globals';
import { workspace } from '../support/cli.js';
import { describeWithJudges } from '../support/judges.js';
import { startMoto } from '../support/moto.js';
import { deployed, specOf } from '../support/rig.js';

describeWithJudges(['moto_server'], 'one cluster over both clouds', () => {
  let moto;
  beforeAll(async () => void (moto = await startMoto()));
  afterAll(() => moto.stop());

  /** Region r, which holds the endpoint, with two control planes; and region far, with one and a worker. */
  function mixed(home, other) {
    const spec = specOf([[2, 0]], home);
    spec.regions.far = { ...specOf([[1, 1]], other).regions.r, id: 2 };
    return spec;
  }

  test.each([
    ['hcloud', 'aws'],
    ['aws', 'hcloud'],
  ])('based on %s, is upgraded, and gives up %s when the spec drops it', async (home, other) => {
    const rig = await deployed(mixed(home, other), { moto });
    expect((await rig.plan()).cost).toMatchObject({
      currency: 'EUR',
      unpriced: expect.arrayContaining([expect.stringMatching(/^AWS zone/)]),
    });
    rig.spec.talos.version = 'v1.13.9';
    await rig.apply();
    expect(rig.world.nodes().map(({ version }) => version)).toEqual(Array(4).fill('v1.13.9'));

    delete rig.spec.regions.far;
    rig.zone().controlPlanes.count = 3;
    await rig.apply();

    expect(other === 'aws' ? await rig.sandbox.aws.resources() : rig.sandbox.hcloud.inventory()).toEqual([]);
    const calls = await rig.callsDuring(() => rig.expectConverged());
    expect(calls.filter(({ service }) => service === other)).toEqual([]);
    rig.expectNoHarm();
  });

  test('is destroyed whole, by a spec that has forgotten one cloud', async () => {
    const rig = await deployed(mixed('hcloud', 'aws'), { moto });
    delete rig.spec.regions.far;
    await rig.destroy();
    expect(await rig.inventory()).toEqual([]);
  });

  test('the CLI deploys through `sandbox --aws`, and its --infra-only works on bare moto', async () => {
    await moto.reset();
    const space = workspace({ AWS_ENDPOINT_URL: moto.url, AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' });
    space.write('cluster.yaml', specOf([[1, 1]], 'aws'));
    expect((await space.json('apply --infra-only --yes')).changes.length).toBeGreaterThan(10);
    expect((await space.json('plan --infra-only')).changes).toEqual([]);
    await space.json('destroy --yes');
    expect((await space.json('destroy --yes')).changes).toEqual([]);

    await moto.reset();
    await space.serveSandbox(`--time-scale 0.002 --aws ${moto.url}`);
    await space.json('apply --yes');
    expect(await space.json('health')).toMatchObject({ healthy: true });
  });
});
