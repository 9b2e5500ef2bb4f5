import { expect, test } from '@jest/globals';
import { weather } from '@taloskit/sandbox';
import { controlPlane, deployed, onEachCloud, seeded, specOf, until, worker } from '../support/rig.js';

const FIRST_SEED = Number(process.env.TALOSKIT_TEST_SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.TALOSKIT_TEST_RUNS ?? 1) }, (_, index) => FIRST_SEED + index);

onEachCloud('hostile weather', ({ provider, options }) => {
  test.each(seeds)(
    'with a fifth of all calls failing and reads lagging, create, scale-down, upgrade and destroy each converge (seed %i)',
    async (seed) => {
      const rig = await seeded(
        specOf(
          [
            [3, 1],
            [0, 1],
          ],
          provider,
        ),
        {
          ...options,
          seed,
          hcloud: { listLagSeconds: 3 },
          // On a busy machine moto itself can take over a second, which would add to the faults injected here.
          limits: { requestMs: provider === 'aws' ? 3000 : 1000, nodeMs: 240_000, drainMs: 120_000 },
        },
      );
      // moto loads a region on first use, which on a busy machine outlasts the short deadline above.
      await rig.plan({ limits: { requestMs: 60_000 } });
      rig.world.delayBoot(worker(1), 600);
      const storm = weather({ seed, rate: 0.2 });
      const inStorm = async (command) => {
        rig.sandbox.traffic.intercept = storm;
        await command().finally(() => (rig.sandbox.traffic.intercept = undefined));
      };

      await inStorm(rig.apply);
      await rig.expectConverged();
      rig.spec = { ...specOf([[3, 1]], provider), talos: { version: 'v1.13.9' } };
      await inStorm(rig.apply);
      await rig.expectConverged();
      rig.expectNoHarm();
      await inStorm(rig.destroy);

      expect(await rig.inventory()).toEqual([]);
    },
    900_000,
  );

  test('a cloud that keeps failing stops the run, naming the resource, its own error and the next step', async () => {
    const rig = await seeded(specOf([[1, 0]], provider), options);
    rig.sandbox.traffic.intercept = ({ operation }) =>
      ['POST /servers', 'RunInstances'].includes(operation) ? 'server-error' : undefined;
    let error;

    const writes = await rig.writesDuring(() => rig.apply().catch((thrown) => (error = thrown)));

    expect(error).toMatchObject({
      message: expect.stringMatching(/demo-r-1-router.*(server_error|InternalError)/s),
      hint: expect.any(String),
    });
    expect(
      writes.filter(({ operation }) => ['POST /servers', 'RunInstances'].includes(operation)).length,
    ).toBeLessThanOrEqual(2 * 12);
  });
});

test('a node that never boots stops the run at the time limit, after the rest is done', async () => {
  const rig = await deployed(specOf([[1, 1]]));
  rig.zone().workers.web.count = 3;
  rig.world.delayBoot(worker(2), Infinity);

  await expect(rig.apply({ limits: { nodeMs: 3000 } })).rejects.toMatchObject({
    code: 'timeout',
    message: expect.stringMatching(new RegExp(`after 3s waiting for ${worker(2)}.*its Talos API does not answer`)),
    hint: expect.stringContaining(`taloskit replace ${worker(2)}`),
  });

  await until(() => rig.world.node(worker(3)).ready);
  await rig.replace(worker(2), {
    onProgress: ({ type, change }) =>
      type === 'started' && change.id === `server/${worker(2)}` && rig.world.delayBoot(worker(2), 0),
  });
  await rig.expectConverged();
});

test('a control plane that never boots holds back the bootstrap, and can be replaced before it', async () => {
  const rig = await seeded(specOf([[3, 0]]));
  rig.world.delayBoot(controlPlane(3), Infinity);
  await expect(rig.apply({ limits: { nodeMs: 2000 } })).rejects.toThrow(/waiting for the control planes/);
  expect(rig.records.bootstraps).toEqual([]);

  await rig.replace(controlPlane(3), {
    onProgress: ({ type, change }) =>
      type === 'finished' && change.action === 'replace' && rig.world.delayBoot(controlPlane(3), 0),
  });

  await rig.expectConverged();
  rig.expectNoHarm();
});

test('a permanent error is not retried, and one failing zone does not abandon the others', async () => {
  const rig = await seeded(
    specOf([
      [1, 1],
      [0, 1],
    ]),
  );
  // The name is taken only once the plan is made.
  const confirm = () => Boolean(rig.sandbox.hcloud.addServer({ name: worker(1, 2) }));

  const writes = await rig.writesDuring(() => expect(rig.apply({ confirm })).rejects.toThrow(worker(1, 2)));

  expect(writes.filter(({ operation }) => operation === 'POST /servers')).toHaveLength(5);
  expect(
    rig.world
      .nodes()
      .map(({ name, ready }) => [name, ready])
      .sort(),
  ).toEqual([
    [controlPlane(1), true],
    [worker(1), true],
  ]);
});
