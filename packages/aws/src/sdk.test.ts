import { createRequire } from 'node:module';
import { expect, jest, test } from '@jest/globals';
import { aws } from './provider.js';
import { awsError, credentials, fast, startRecorder } from './testing/account.js';
import { talos, zoneOptions } from './testing/fixtures.js';

test('the SDK loads at the first call, without a warning and without a trace in the environment', async () => {
  const isLoaded = () => Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('client-ec2'));
  const warn = jest.spyOn(process, 'emitWarning');
  const env = { ...process.env };
  const server = await startRecorder(() => undefined);
  server.intercept = () => awsError('AuthFailure', 'No.', 401);
  try {
    const cloud = aws({ cluster: 'demo', talos, zones: [zoneOptions()], endpoint: server.url, credentials });
    expect(isLoaded()).toBe(false);

    await expect(cloud.driver.findCluster('0', fast)).rejects.toMatchObject({ code: 'unauthorized' });

    expect([isLoaded(), warn.mock.calls, { ...process.env }]).toEqual([true, [], env]);
  } finally {
    server.close();
  }
});
