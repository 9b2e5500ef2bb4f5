import { expect, test } from '@jest/globals';
import { onEachCloud, seeded, specOf, until } from '../support/rig.js';

const [ROUTER, CLIENT] = ['demo-r-1-router', 'demo-r-1-test-client'];

onEachCloud('a router and a test client', ({ provider, options }) => {
  test('have a way out that full segments fit, after the first boot and after a reboot', async () => {
    const rig = await seeded(specOf([[1, 0]], provider), options);
    rig.zone(1).testClient = true;
    await rig.apply({ infraOnly: true });
    const wayOut = { address: expect.any(String), largestSegment: { hcloud: 1410, aws: 1460 }[provider] };

    await until(() => rig.world.wayOut(CLIENT));
    expect(rig.world.wayOut(CLIENT)).toEqual(wayOut);

    for (const name of [ROUTER, CLIENT]) {
      rig.world.crash(name);
      expect(rig.world.wayOut(CLIENT)).toBeUndefined();
      rig.world.revive(name);
      await until(() => rig.world.wayOut(CLIENT));
      expect(rig.world.wayOut(CLIENT)).toEqual(wayOut);
    }
  });
});
