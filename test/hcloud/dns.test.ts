import { expect, test } from '@jest/globals';
import { described, planes, rig } from './rig.js';

const addresses = (project) => project.list('rrsets').filter(({ type }) => type === 'A');
const values = ({ records }) => records.map(({ value }) => value).sort();
const balancers = (project) =>
  project
    .list('load_balancers')
    .map(({ public_net }) => public_net.ipv4.ip)
    .sort();

test.each([
  ['k8s.eu.example.com', 'k8s.eu'],
  ['example.com', '@'],
  [`${'a'.repeat(60)}.example.com`, 'a'.repeat(60)],
])('%s follows the control planes, and goes with the cluster', async (endpoint, name) => {
  const { apply, converge, destroy, plan, project, call } = await rig();
  project.addZone('ample.com');
  const zone = project.addZone('example.com');
  await apply({ endpoint, zones: [planes(1), planes(1)] });
  expect(addresses(project)).toMatchObject([{ name, zone }]);
  expect(values(addresses(project)[0])).toEqual(balancers(project));

  const fewer = { endpoint, zones: [{ id: 2, ...planes(1) }] };
  const { steps, cleanup } = await plan(fewer);
  expect(steps).toEqual([]);
  expect(described(cleanup)).toContain(`update DNS record ${endpoint}`);
  await converge(fewer);
  expect(values(addresses(project)[0])).toEqual(balancers(project));

  const { intents } = await (await plan(fewer)).view.planDestroy(call);
  const release = intents.find(({ ref }) => ref.kind === 'address');
  expect(release.after.map(({ kind }) => kind)).toContain('DNS record');
  await destroy(fewer);
  expect(addresses(project)).toEqual([]);
});

test.each([
  ['A', '192.0.2.1'],
  ['CNAME', 'other.example.org.'],
])("someone else's %s record is never touched", async (type, value) => {
  const { apply, destroy, plan, project } = await rig();
  project.byHand('POST', `/zones/${project.addZone('example.com')}/rrsets`, {
    name: 'k8s',
    type,
    records: [{ value }],
  });
  const before = project.list('rrsets');
  const spec = { endpoint: 'k8s.example.com', zones: [planes(1)] };
  expect(await plan(spec)).toMatchObject({
    managesDns: false,
    notices: expect.arrayContaining([expect.stringContaining('left alone')]),
  });
  await apply(spec);
  await destroy(spec);
  expect(project.list('rrsets')).toEqual(before);
});

test('a name in a secondary zone, or in none, is left to the user', async () => {
  const { plan, project } = await rig();
  project.addZone('example.com', 'secondary');
  for (const endpoint of ['k8s.example.com', 'k8s.example.org']) {
    expect((await plan({ endpoint, zones: [planes(1)] })).managesDns).toBe(false);
  }
});
