import { inspect } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from '@jest/globals';
import { Api } from './api.js';
import { Region } from './region.js';
import { remove } from './removal.js';
import { ec2, elb } from './requests.js';
import { sdkTransport } from './sdk.js';
import { awsError, credentials, fast, startRecorder } from './testing/account.js';

const ok = (body) => ({ status: 200, body });
const vpcs = (id, more = '') =>
  ok(`<DescribeVpcsResponse><vpcSet><item><vpcId>${id}</vpcId></item></vpcSet>${more}</DescribeVpcsResponse>`);

describe('over HTTP', () => {
  let server;
  beforeAll(async () => (server = await startRecorder(() => undefined)));
  afterAll(() => server.close());

  /** The last answer repeats. */
  function answering(answers, timeoutMs = undefined) {
    server.calls = [];
    server.intercept = () => answers[Math.min(server.calls.length, answers.length) - 1];
    const transport = sdkTransport({
      endpoint: server.url,
      credentials: { ...credentials, sessionToken: 'marked-token' },
    });
    return new Api('eu-central-1', transport, timeoutMs);
  }

  test.each([
    ['throttling', awsError('RequestLimitExceeded', 'Slow down.', 503)],
    ['a server error', awsError('InternalError', 'Oops.', 500)],
    ['an HTML error page', { status: 502, body: '<html><body>Bad gateway<br></body></html>' }],
    ['an HTML page that claims success', ok('<html><body>Sign in</body></html>')],
    ['an empty body', ok('')],
    ['a bare 429', { status: 429, body: '' }],
    ['a reset', 'reset'],
  ])('%s is retried, and never taken for an empty list', async (_, fault) => {
    const { Vpcs } = await answering([fault, vpcs('vpc-1')]).call(ec2('DescribeVpcs', {}), fast);
    expect([Vpcs, server.calls.length]).toEqual([[{ VpcId: 'vpc-1' }], 2]);
  });

  test('a request that hangs times out', async () => {
    await expect(answering(['hang'], 50).send(ec2('DescribeVpcs', {}), fast)).rejects.toMatchObject({
      message: 'DescribeVpcs in eu-central-1 failed: no answer (timed out).',
      transient: true,
    });
  });

  test('retries are bounded, and are ours alone', async () => {
    const call = answering([awsError('Unavailable', 'Busy.', 503)]).call(ec2('DescribeVpcs', {}), {
      timeScale: 0.0001,
    });
    await expect(call).rejects.toMatchObject({ code: 'unavailable', serviceCode: 'Unavailable' });
    expect(server.calls).toHaveLength(9);
  });

  test.each([
    ['AuthFailure', 401, 'unauthorized', 'has enabled eu-central-1'],
    ['UnauthorizedOperation', 403, 'forbidden', 'Allow ec2:AllocateAddress'],
    ['AddressLimitExceeded', 400, 'quota', '"EC2-VPC Elastic IPs"'],
    ['InvalidParameterValue', 400, 'refused', 'InvalidParameterValue: refused'],
  ])('%s is not retried', async (serviceCode, status, code, text) => {
    const api = answering([awsError(serviceCode, 'refused', status)]);
    const error = await api.call(ec2('AllocateAddress', {}), fast).catch((error) => error);
    expect([error.code, error.serviceCode, server.calls.length]).toEqual([code, serviceCode, 1]);
    expect(`${error.message} ${error.hint}`).toContain(text);
  });

  test('an interface that is still in use after its instance has gone is waited for', async () => {
    const inUse = awsError('InvalidParameterValue', "Network interface 'eni-1' is currently in use.");
    const answers = [inUse, ok('<Response><return>true</return></Response>')];
    const target = { kind: 'interface', id: 'eni-1', name: 'router', details: {} };
    const region = Object.assign(new Region(answering(answers), 'demo'), { read: async () => [] });
    await remove(region, target, fast);
    expect(server.calls.map(({ action }) => action)).toEqual(['DeleteNetworkInterface', 'DeleteNetworkInterface']);
  });

  test('a balancer’s errors have the code that is on the wire', async () => {
    const body =
      '<ErrorResponse><Error><Type>Sender</Type><Code>TooManyLoadBalancers</Code><Message>No.</Message></Error></ErrorResponse>';
    await expect(
      answering([{ status: 400, body }]).call(elb('CreateLoadBalancer', { Name: 'a' }), fast),
    ).rejects.toMatchObject({
      serviceCode: 'TooManyLoadBalancers',
      message: expect.stringContaining('"Network Load Balancers per Region"'),
    });
  });

  test('errors that quote the request show neither credentials nor user data', async () => {
    const UserData = Buffer.from('marked config '.repeat(20)).toString('base64');
    for (const answer of [
      awsError('SignatureDoesNotMatch', 'The canonical string was x-amz-security-token:marked-token', 403),
      awsError('InvalidParameterValue', `Value (${UserData}) from ${credentials.accessKeyId} is invalid`),
      { status: 400, body: `<html>UserData=${UserData}` },
    ]) {
      const request = ec2('RunInstances', { MinCount: 1, MaxCount: 1, UserData });
      const error = await answering([answer])
        .send(request, fast)
        .catch((error) => error);
      expect(error.message).toContain('RunInstances in eu-central-1 failed');
      expect(inspect(error, { depth: null, showHidden: true })).not.toMatch(
        new RegExp(`marked|${UserData.slice(0, 16)}`, 'i'),
      );
    }
  });

  test('both services’ pages are followed, even empty ones', async () => {
    const empty = ok('<DescribeVpcsResponse><vpcSet/><nextToken>b</nextToken></DescribeVpcsResponse>');
    const api = answering([vpcs('vpc-1', '<nextToken>a</nextToken>'), empty, vpcs('vpc-2')]);
    const found = await api.list(ec2('DescribeVpcs', {}), 'Vpcs', fast);
    expect(found).toEqual([{ VpcId: 'vpc-1' }, { VpcId: 'vpc-2' }]);
    expect(server.calls.map(({ params }) => params.NextToken)).toEqual([undefined, 'a', 'b']);

    const groups = (more) =>
      ok(
        `<DescribeTargetGroupsResponse><DescribeTargetGroupsResult><TargetGroups/>${more}</DescribeTargetGroupsResult></DescribeTargetGroupsResponse>`,
      );
    await answering([groups('<NextMarker>m</NextMarker>'), groups('')]).list(
      elb('DescribeTargetGroups', {}),
      'TargetGroups',
      fast,
    );
    expect(server.calls.map(({ params }) => params.Marker)).toEqual([undefined, 'm']);
  });
});

test('launches never run ahead of a bucket of five that refills at two a second', async () => {
  const times = [];
  const api = new Api('eu-central-1', async () => (times.push(performance.now()), {}));
  const start = performance.now();
  await Promise.all(Array.from({ length: 20 }, () => api.send(ec2('RunInstances', {}), { timeScale: 0.05 })));
  // A lower bound only, which a busy machine cannot break.
  const early = times.filter((time, index) => index + 1 > 5 + (2 * (time - start)) / 50 + 0.1);
  expect([times.length, early]).toEqual([20, []]);
});

test('at most ten requests run at once', async () => {
  let [running, most] = [0, 0];
  const api = new Api('eu-central-1', async () => {
    most = Math.max(most, ++running);
    await new Promise((resolve) => setImmediate(resolve));
    running--;
    return {};
  });
  await Promise.all(Array.from({ length: 40 }, () => api.send(ec2('CreateTags', {}), fast)));
  expect(most).toBe(10);
});

test('waiters share one poll, which outlives the interruption of the first', async () => {
  const requests = [];
  const api = new Api(
    'eu-central-1',
    async (_, { input }) => (requests.push(input), { $metadata: {}, Reservations: [] }),
  );
  const region = new Region(api, 'demo');
  const first = new AbortController();
  const names = Array.from({ length: 50 }, (_, index) => `node-${index}`);
  const interrupted = region.read({ kind: 'server', name: 'gone' }, { ...fast, signal: first.signal });
  const reads = names.map((name) => region.read({ kind: 'server', name }, fast));

  first.abort();

  await expect(interrupted).rejects.toMatchObject({ code: 'aborted' });
  await Promise.all(reads);
  expect(requests).toMatchObject([{ Filters: [{ Values: ['demo'] }, { Values: names }] }]);
});
