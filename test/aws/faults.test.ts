// Through the sandbox's front, which adds lag, throttling, tokens, quotas and dependency errors to moto.
import { afterAll, afterEach, beforeAll, expect, test } from '@jest/globals';
import { startSandbox, weather } from 'taloskit/sandbox';
import { NOTHING, awsError, consoleAt, deployment, fast } from '../../packages/aws/src/testing/account.js';
import { startRecorder, writesOf } from '../../packages/aws/src/testing/account.js';
import { zoneOptions } from '../../packages/aws/src/testing/fixtures.js';
import { reserveStepsOf } from '../support/cloud-plan.js';
import { describeWithJudges } from '../support/judges.js';
import { startMoto } from '../support/moto.js';

const PUBLIC_NODE = {
  vpc: 1,
  subnet: 1,
  'internet-gateway': 1,
  'route-table': 1,
  'security-group': 2,
  'elastic-ip': 1,
  'network-interface': 1,
  instance: 1,
  volume: 1,
};
const PRIVATE_NODE = {
  ...PUBLIC_NODE,
  subnet: 2,
  'route-table': 2,
  'security-group': 4,
  'elastic-ip': 2,
  instance: 2,
  volume: 2,
  'load-balancer': 1,
  'target-group': 3,
};

describeWithJudges(['moto_server'], 'AWS when things go wrong', () => {
  let moto, sandbox, recorder;
  beforeAll(async () => {
    moto = await startMoto();
    recorder = await startRecorder(() => sandbox.aws.url);
  });
  afterEach(() => sandbox?.close());
  afterAll(async () => {
    recorder?.close();
    await moto?.stop();
  });

  async function open(awsLagSeconds = 10) {
    await moto.reset();
    Object.assign(recorder, { calls: [], intercept: undefined });
    sandbox = await startSandbox({ aws: moto.url, awsLagSeconds, ...fast });
  }
  const deploy = (zones, options = {}) => deployment(sandbox.aws.url, zones, options);

  async function census() {
    const counts = {};
    for (const { kind, tags } of await sandbox.aws.resources()) {
      if (tags['taloskit/cluster']) counts[kind] = (counts[kind] ?? 0) + 1;
    }
    return counts;
  }

  test('with every first reply lost and reads lagging, nothing is made twice', async () => {
    await open();
    const zones = [zoneOptions({ workers: 0 })];
    const seen = new Set();
    sandbox.traffic.intercept = ({ write, operation, target }) => {
      const isFirst = write && !seen.has(`${operation} ${target}`);
      seen.add(`${operation} ${target}`);
      return isFirst ? 'lost-reply' : undefined;
    };

    await deploy(zones).apply();

    expect(await census()).toEqual(PRIVATE_NODE);
    const count = (name) => sandbox.traffic.calls.filter(({ operation }) => operation === name).length;
    expect(['CreateVpc', 'CreateInternetGateway', 'AllocateAddress'].map(count)).toEqual([1, 1, 2]);
    expect(await deploy(zones).plan()).toEqual(NOTHING);
    await deploy(zones).destroy();
    expect(await census()).toEqual({});
  });

  test('a run that is killed after each kind of write, again and again, still ends in one zone', async () => {
    await open(40);
    const zones = [zoneOptions({ public: true, workers: 0 })];
    const done = new Set();
    let kills = 0;
    const untilFinished = async (command) => {
      for (;;) {
        const killer = new AbortController();
        sandbox.traffic.intercept = ({ write, operation }) => {
          if (killer.signal.aborted || !write || done.has(operation)) return undefined;
          done.add(operation);
          killer.abort();
          return 'lost-reply';
        };
        const cluster = deploy(zones, { call: { ...fast, signal: killer.signal } });
        const outcome = await cluster[command]().catch((error) => error);
        if (!killer.signal.aborted) return expect(outcome).not.toBeInstanceOf(Error);
        kills++;
      }
    };

    await untilFinished('apply');
    expect(await census()).toEqual(PUBLIC_NODE);
    expect(await deploy(zones).plan()).toEqual(NOTHING);
    await untilFinished('destroy');

    expect(await census()).toEqual({});
    expect(kills).toBeGreaterThan(12);
  }, 240_000);

  test('a twin that a lagging read hid is adopted, and the new one deleted', async () => {
    await open();
    const zones = [zoneOptions({ public: true, workers: 0 })];
    const reservation = async () => reserveStepsOf(await deploy(zones).driver.observe(fast), fast);
    const [[one], [other]] = await Promise.all([reservation(), reservation()]);
    await one.run(fast);
    const first = await sandbox.aws.resources('elastic-ip');

    await other.run(fast);

    expect(await sandbox.aws.resources('elastic-ip')).toEqual(first);
  });

  test('a zone is made and destroyed while a fifth of all calls fail', async () => {
    await open();
    const zones = [zoneOptions({ workers: 0 })];
    const faults = ['throttle', 'server-error', 'html', 'reset', 'conflict', 'lost-reply'];
    sandbox.traffic.intercept = weather({ seed: 7, rate: 0.2, faults });

    await deploy(zones).apply();
    expect(await census()).toEqual(PRIVATE_NODE);
    await deploy(zones).destroy();

    expect(await census()).toEqual({});
  });

  test('a launch that AWS gives up on is made again', async () => {
    await open();
    let launches = 0;
    sandbox.traffic.intercept = ({ operation }) =>
      operation === 'RunInstances' && launches++ === 0 ? 'failed-action' : undefined;

    await deploy([zoneOptions({ public: true, workers: 0 })]).apply();

    // The second may be refused, while the first one's interface is still in use.
    expect(launches).toBeGreaterThanOrEqual(2);
    expect(await census()).toEqual(PUBLIC_NODE);
  });

  test('a quota error names the quota, and the half-built zone can be destroyed', async () => {
    await open();
    sandbox.aws.quotas.internetGateways = 0;
    const cluster = deploy([zoneOptions()]);

    await expect(cluster.apply()).rejects.toMatchObject({
      code: 'quota',
      message: expect.stringContaining('"Internet gateways per Region"'),
    });

    expect(await census()).toMatchObject({ vpc: 1, 'elastic-ip': 2 });
    await cluster.destroy();
    expect(await census()).toEqual({});
  });

  test('Elastic IPs and VPCs are counted before any write', async () => {
    await open(0);
    const { ec2 } = consoleAt(sandbox.aws.url);
    for (let count = 0; count < 4; count++) {
      await ec2('AllocateAddress');
      await ec2('CreateVpc', { CidrBlock: '192.168.0.0/24' });
    }
    sandbox.aws.quotas.addresses = 5;
    const cluster = deployment(recorder.url, [zoneOptions()]);
    const shortage = {
      code: 'quota',
      message: expect.stringMatching(/2 more Elastic IPs in eu-central-1, which has 4 of the 5/),
      hint: expect.stringContaining('"EC2-VPC Elastic IPs" to 6'),
    };

    await expect(cluster.plan()).rejects.toMatchObject(shortage);
    await expect(cluster.apply()).rejects.toMatchObject(shortage);
    expect(writesOf(recorder.calls)).toEqual([]);

    // No EC2 call shows the limit on VPCs. The region's default VPC is the fifth.
    sandbox.aws.quotas.addresses = 6;
    const vpcs = expect.stringMatching(/1 more VPC in eu-central-1, which has 5\b.*"VPCs per Region" to 6/);
    expect((await cluster.plan()).notices).toEqual([vpcs]);
    const denied = awsError('UnauthorizedOperation', 'No.', 403);
    recorder.intercept = ({ action }) => (action === 'DescribeAccountAttributes' ? denied : undefined);
    expect((await cluster.plan()).notices).toEqual([expect.stringContaining('"EC2-VPC Elastic IPs" to 6'), vpcs]);
  });

  test("a new account's verification is waited for, and its other refusals have their next step", async () => {
    await open(0);
    const { restrictions } = sandbox.aws;
    Object.assign(restrictions, { verificationSeconds: 240, noBalancers: true });
    const events = [];
    const call = { ...fast, onProgress: (event) => events.push(event) };
    const apply = (workers) => deploy([zoneOptions({ workers })], { call }).apply();

    await expect(apply(0)).rejects.toMatchObject({ hint: expect.stringContaining('AWS Support') });
    expect(await census()).toMatchObject({ instance: 2 });
    expect(events.filter(({ type }) => type === 'waiting').map(({ message }) => message)).toContainEqual(
      expect.stringContaining('verifying the account'),
    );

    Object.assign(restrictions, { freeTierTypes: ['t3.micro'], noBalancers: false });
    await expect(apply(1)).rejects.toMatchObject({ hint: expect.stringContaining('paid plan') });
  });

  test('a type out of stock is named with its place and others, and a later run goes on', async () => {
    await open();
    const zones = [zoneOptions({ public: true, workers: 0 })];
    const cluster = deployment(recorder.url, zones);
    const soldOut = awsError('InsufficientInstanceCapacity', 'No capacity.', 500);
    recorder.intercept = ({ action }) => (action === 'RunInstances' ? soldOut : undefined);

    await expect(cluster.apply()).rejects.toThrow(
      /no t3.large to give in eu-central-1a, which also offers .*t3a.large/,
    );
    expect(recorder.calls.filter(({ action }) => action === 'RunInstances')).toHaveLength(1);
    recorder.intercept = undefined;
    const { servers } = await cluster.apply();

    // A resize that finds no stock puts the node back as it was.
    let starts = 0;
    recorder.intercept = ({ action }) => (action === 'StartInstances' && starts++ === 0 ? soldOut : undefined);
    await expect(cluster.driver.resizeServer(servers[0], 't3.xlarge', fast)).rejects.toThrow('no t3.xlarge to give');
    expect((await cluster.driver.observe(fast)).inventory.servers).toEqual(servers);

    // So does one that a quota refuses.
    const overQuota = awsError('VcpuLimitExceeded', 'Too many vCPUs.', 400);
    starts = 0;
    recorder.intercept = ({ action }) => (action === 'StartInstances' && starts++ === 0 ? overQuota : undefined);
    await expect(cluster.driver.resizeServer(servers[0], 't3.xlarge', fast)).rejects.toMatchObject({ code: 'quota' });
    expect((await cluster.driver.observe(fast)).inventory.servers).toEqual(servers);
  });

  test('a replaced router keeps its address and route, and a removed public node leaves nothing', async () => {
    await open();
    const home = zoneOptions({ workers: 0 });
    const edge = (workers) => zoneOptions({ zone: 2, public: true, controlPlanes: 0, workers });
    const { servers } = await deploy([home, edge(2)]).apply();
    const router = servers.find(({ role }) => role === 'router');
    const cluster = deploy([home, edge(1)]);
    const { platforms } = await cluster.driver.observe(fast);
    await cluster.driver.retireServer(router, fast);

    await cluster.converge();

    const view = await cluster.driver.observe(fast);
    expect(view.platforms).toEqual(platforms);
    expect(view.inventory.servers.find(({ role }) => role === 'router').id).not.toBe(router.id);
    expect(await cluster.plan()).toEqual(NOTHING);
    expect(await census()).toMatchObject({ instance: 3, 'elastic-ip': 3, 'network-interface': 2 });
  });
});
