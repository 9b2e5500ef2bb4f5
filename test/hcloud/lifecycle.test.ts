import { expect, test } from '@jest/globals';
import { latestRecord, revised } from '../../packages/engine/src/record-rules.js';
import { stepsOf } from '../support/cloud-plan.js';
import { SMALL, described, planes, rig, workers } from './rig.js';

const WEB = { services: [{ port: 80, targetPort: 30080 }] };

test('a zone is built as the spec says, a second apply writes nothing, and destroy leaves nothing', async () => {
  const { apply, destroy, find, project, writes, outstanding } = await rig();
  const spec = {
    zones: [{ ...planes(3), ...workers(1, 'cax21'), testClient: true, loadBalancer: WEB, location: 'NBG1' }],
  };
  const passwords = [];
  project.onExchange(({ response }) => response?.root_password && passwords.push(response.root_password));

  const { servers } = await apply(spec);

  expect(servers.map(({ name, address, type, running }) => [name, address, type, running])).toEqual([
    ['demo-nbg-1-control-plane-1', '10.1.11.11', 'cpx22', true],
    ['demo-nbg-1-control-plane-2', '10.1.11.12', 'cpx22', true],
    ['demo-nbg-1-control-plane-3', '10.1.11.13', 'cpx22', true],
    ['demo-nbg-1-router', '10.1.11.10', 'cax11', true],
    ['demo-nbg-1-test-client', '10.1.11.9', 'cax11', true],
    ['demo-nbg-1-worker-1', '10.1.11.21', 'cax21', true],
  ]);
  const exposed = project.list('servers').filter(({ public_net }) => public_net.ipv4 || public_net.ipv6);
  expect(exposed.map(({ name }) => name)).toEqual(['demo-nbg-1-router']);
  expect(find('firewalls', 'demo-nbg-1-router').applied_to).toMatchObject([{ server: { id: exposed[0].id } }]);
  expect(find('placement_groups', 'demo-nbg-1-control-planes').servers).toHaveLength(3);
  expect(find('networks', 'demo-nbg-1').routes).toEqual([{ destination: '0.0.0.0/0', gateway: '10.1.11.10' }]);
  const balancer = find('load_balancers', 'demo-nbg-1-load-balancer');
  expect(balancer.private_net).toMatchObject([{ ip: '10.1.11.5' }]);
  expect(balancer.services.map((it) => [it.listen_port, it.destination_port, it.health_check.port])).toEqual([
    [6443, 6443, 6443],
    [50000, 50000, 50001],
    [50001, 50001, 50001],
    [80, 30080, 30080],
  ]);
  expect(balancer.targets.map(({ targets }) => targets.length)).toEqual([3, 1]);
  expect(passwords).toEqual([]);

  const before = writes().length;
  await apply(spec);
  expect(writes()).toHaveLength(before);
  expect(await outstanding(spec)).toEqual([]);

  await destroy(spec);
  expect(project.inventory()).toEqual([]);
});

test('adding a worker touches nothing else', async () => {
  const { apply } = await rig();
  await apply(SMALL);
  const { changes } = await apply({ zones: [{ ...planes(1), ...workers(2) }] });
  expect(described(changes)).toEqual(['create server demo-nbg-1-worker-2']);
});

test('destroy spares a cluster with a similar name and whatever has no labels', async () => {
  const { apply, destroy, project } = await rig();
  await apply({ ...SMALL, cluster: 'demo-2' });
  project.addServer({ name: 'demo-nbg-1-worker-9' });
  const others = project.inventory();
  await apply(SMALL);
  await destroy({ zones: [] });
  expect(project.inventory()).toEqual(others);
});

test.each([true, false])(
  'destroy lists what the cluster made, and deletes volumes only when asked (`server`: %s)',
  async (volumesNameServer) => {
    const { apply, destroy, project, plan, call } = await rig({ hcloud: { volumesNameServer } });
    await apply(SMALL);
    const balancer = project.addControllerBalancer({ network: 'demo-nbg-1' });
    project.addCsiVolume({ server: 'demo-nbg-1-worker-1' });
    const server = project.list('servers').find(({ name }) => name.endsWith('worker-1')).id;
    project.byHand('POST', '/volumes', { name: 'by-hand', size: 10, server });

    const cautious = stepsOf(await (await plan(SMALL)).view.planDestroy(call));
    expect(described(cautious.cleanup).filter((line) => line.includes('volume'))).toEqual([]);
    expect(cautious.notices).toEqual(
      expect.arrayContaining([
        expect.stringContaining(`(id ${balancer})`),
        expect.stringMatching(/^Volume pvc-/),
        expect.stringMatching(/^Talos snapshots are kept/),
      ]),
    );

    const { leftovers } = await destroy(SMALL, { deleteVolumes: true });
    expect(project.inventory()).toEqual([expect.stringMatching(/^load_balancer\//), 'volume/by-hand']);
    expect(leftovers.filter((line) => line.startsWith('Volume'))).toEqual([expect.stringContaining('by-hand')]);
  },
);

test('a dropped zone stays reachable and untouched until its nodes are gone, and its network goes last', async () => {
  const { apply, converge, plan, project, find, writes, outstanding } = await rig();
  await apply(SMALL);
  const kept = project.inventory();
  await apply({ zones: [...SMALL.zones, planes(1)] });
  project.stopServer('demo-nbg-2-control-plane-1');

  const { view, steps, operations } = await plan(SMALL);
  const { ip } = find('load_balancers', 'demo-nbg-2-load-balancer').public_net.ipv4;
  expect(view.inventory.zones[1]).toMatchObject({ name: 'nbg-2', endpoints: [ip] });
  expect(steps).toEqual([]);
  expect(operations).toMatchObject([{ action: 'delete', server: { name: 'demo-nbg-2-control-plane-1' } }]);

  await converge(SMALL);
  expect(project.inventory()).toEqual(kept);
  expect(writes().at(-1).operation).toBe('DELETE /networks/{id}');
  expect(await outstanding(SMALL)).toEqual([]);
});

test('a new type is a resize, unless the architecture changes or the disk shrinks', async () => {
  const { apply, converge, plan, find, outstanding } = await rig();
  const spec = (a, b, c) => ({
    zones: [{ ...planes(1, a), workers: { web: { type: b, count: 2, nodes: { 2: { type: c } } } } }],
  });
  await apply(spec('cpx22', 'cpx22', 'cpx22'));
  const { id } = find('servers', 'demo-nbg-1-control-plane-1');
  const next = spec('cpx32', 'cax21', 'cpx12');

  expect((await plan(next)).operations.map(({ action, reason }) => `${action}: ${reason}`)).toEqual([
    'resize: cpx22 to cpx32',
    'replace: cpx22 to cax21 changes the architecture',
    'replace: cpx22 to cpx12 needs a smaller disk',
  ]);
  await converge(next);

  expect(find('servers', 'demo-nbg-1-control-plane-1')).toMatchObject({ id, status: 'running', primary_disk_size: 80 });
  expect(await outstanding(next)).toEqual([]);
  expect(await outstanding(spec('cpx22', 'cax21', 'cpx12'))).toEqual(['resize demo-nbg-1-control-plane-1']);
});

test('a resize that Hetzner refuses leaves the server running', async () => {
  const { apply, stages, project, find, call } = await rig();
  const [server] = (await apply(SMALL)).servers;
  project.settings.stock.cpx32 = false;
  await expect(stages(SMALL).cloud.driver.resizeServer(server, 'cpx32', call)).rejects.toThrow(server.name);
  expect(find('servers', server.name)).toMatchObject({ status: 'running', server_type: { name: 'cpx22' } });
});

test('a retiring server is never started, and a replaced router keeps its address', async () => {
  const { apply, converge, stages, project, find, call, outstanding } = await rig();
  const router = (await apply(SMALL)).servers.find(({ role }) => role === 'router');
  const { ip } = find('servers', router.name).public_net.ipv4;
  await stages(SMALL).cloud.driver.retireServer(router, call);
  project.stopServer(router.name);
  expect(await outstanding(SMALL)).toEqual([`replace ${router.name}`]);

  await converge(SMALL);
  expect(String(find('servers', router.name).id)).not.toBe(router.id);
  expect(find('servers', router.name)).toMatchObject({ status: 'running', public_net: { ipv4: { ip } } });
});

test("the record reaches every network, drops its own old labels and keeps others'", async () => {
  const { apply, plan, project, find, call } = await rig();
  const spec = { zones: [planes(1), { id: 4, ...workers(1) }] };
  await apply(spec);
  const { id, labels } = find('networks', 'demo-nbg-1');
  project.byHand('PUT', `/networks/${id}`, { labels: { ...labels, team: 'a' } });
  const { driver, view } = await plan(spec);
  const old = latestRecord(view.inventory);
  const record = revised(old, { regions: { nbg: old.regions.nbg }, bootstrap: { state: 'done' } });

  await driver.writeRecord(record, call);

  expect((await driver.observe(call)).inventory.zones.map((zone) => zone.record)).toEqual([record, record]);
  expect(find('networks', 'demo-nbg-1').labels.team).toBe('a');
});

test('a cluster is found by its secrets, whatever it is called', async () => {
  const { apply, stages, call } = await rig();
  await apply(SMALL);
  const { cloud, render } = stages({ ...SMALL, cluster: 'renamed' });
  const { fingerprint } = render(cloud.driver.standIns);
  expect(await cloud.driver.findCluster(fingerprint, call)).toBe('demo');
  expect(await cloud.driver.findCluster('0'.repeat(32), call)).toBeUndefined();
});

test('the cost is what the price list gives for servers, router, balancer and addresses', async () => {
  const { apply, plan, call } = await rig();
  const total = Number((2 * 19.49 + 5.99 + 6.99 + 2 * 0.5).toFixed(2));
  const cost = async (spec) => (await plan(spec)).view.cost(call);
  expect(await cost(SMALL)).toMatchObject({ currency: 'EUR', current: 0, planned: total });
  await apply(SMALL);
  expect(await cost({ zones: [planes(1)] })).toMatchObject({ current: total, planned: 33.47 });
});
