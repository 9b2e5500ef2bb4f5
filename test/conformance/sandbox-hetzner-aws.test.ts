import { DescribeVpcsCommand, EC2Client } from '@aws-sdk/client-ec2';
import { expect, test } from '@jest/globals';
import { startSandbox } from 'taloskit/sandbox';
import { clientOf } from '../../packages/sandbox/src/hetzner/testing/client.js';
import { describeWithJudges } from '../support/judges.js';
import { startMoto } from '../support/moto.js';

describeWithJudges(['moto_server'], 'a sandbox with both clouds', () => {
  test('its settings reach both, and their calls share one log', async () => {
    const moto = await startMoto();
    const sandbox = await startSandbox({ aws: moto.url });
    const {
      AWS_ENDPOINT_URL: endpoint,
      AWS_ACCESS_KEY_ID: accessKeyId,
      AWS_SECRET_ACCESS_KEY: secretAccessKey,
    } = sandbox.env;
    try {
      expect(endpoint).toBe(sandbox.aws.url);
      const ec2 = new EC2Client({ endpoint, region: 'eu-central-1', credentials: { accessKeyId, secretAccessKey } });
      await ec2.send(new DescribeVpcsCommand({}));
      await clientOf(sandbox).done('GET', '/networks');

      expect(sandbox.traffic.calls.map(({ operation }) => operation)).toEqual(['DescribeVpcs', 'GET /networks']);
    } finally {
      await Promise.all([sandbox.close(), moto.stop()]);
    }
  });
});
