import { expect, test } from '@jest/globals';
import { parse } from 'yaml';
import { crashAt } from '../support/crash.js';
import { controlPlane, deployed, specOf } from '../support/rig.js';

const MOVE = { moveEndpoint: true };
const urlOf = (host) => `https://${host}:6443`;

async function expectMoved(rig, first) {
  const { endpoint } = await rig.status();
  expect(endpoint).not.toBe(first);
  for (const { name, activeConfig } of rig.world.nodes()) {
    const { controlPlane: api, apiServer } = parse(activeConfig.split('\n---\n')[0]).cluster;
    const pinned = { 'service-account-issuer': urlOf(first), 'api-audiences': urlOf(first) };
    expect([api.endpoint, apiServer?.extraArgs]).toEqual([
      urlOf(endpoint),
      name.includes('worker') ? undefined : pinned,
    ]);
  }
  await rig.expectConverged();
  rig.expectNoHarm();
}

test('a cluster outlives its balancer and that address, twice, and tokens keep their first issuer', async () => {
  const rig = await deployed(specOf([[1, 1]]));
  const { endpoint: first } = await rig.status();
  const { hcloud } = rig.sandbox;

  for (let time = 0; time < 2; time++) {
    const { endpoint } = await rig.status();
    hcloud.byHand('DELETE', `/load_balancers/${hcloud.list('load_balancers')[0].id}`);
    for (const { id, ip } of hcloud.list('primary_ips'))
      if (ip === endpoint) hcloud.byHand('DELETE', `/primary_ips/${id}`);

    const refusal = await rig.plan().catch((error) => error);
    expect(refusal).toMatchObject({ code: 'immutable-field', hint: expect.stringContaining('--move-endpoint') });
    expect(`${refusal.message} ${refusal.hint}`.match(/[\d.]{7,}\d/g)).toEqual([endpoint]);
    await rig.apply(MOVE);
    await expectMoved(rig, first);
  }
});

test('a cluster leaves the zone of its endpoint once every node knows the new one, also if the run is killed', async () => {
  const rig = await deployed(
    specOf([
      [1, 0],
      [1, 1],
    ]),
  );
  const { endpoint: first } = await rig.status();
  delete rig.spec.regions.r.zones[1];
  await expect(rig.plan()).rejects.toMatchObject({ hint: expect.stringContaining('--move-endpoint') });
  expect((await rig.plan(MOVE)).notices).toContainEqual(expect.stringContaining(`moves from ${first}`));

  const move = (extra) => rig.apply({ ...MOVE, ...extra });
  expect(await crashAt(rig, move, (name) => name.endsWith('ApplyConfiguration #2'))).toBe(true);
  expect(rig.names()).toContain(controlPlane(1));
  await move();
  expect(rig.voters()).toEqual([controlPlane(1, 2)]);
  await expectMoved(rig, first);
});
