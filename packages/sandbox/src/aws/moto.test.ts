import { DescribeImagesCommand, EC2Client } from '@aws-sdk/client-ec2';
import { expect, test } from '@jest/globals';
import { describeWithJudges } from '../../../../test/support/judges.js';
import { startMoto as startInstalledMoto } from '../../../../test/support/moto.js';
import { startMoto } from './moto.js';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

test('a missing moto is an error that says how to install it', async () => {
  await expect(startMoto({ command: '/nonexistent/moto_server' })).rejects.toThrow(/ENOENT.*pip install/);
});

describeWithJudges(['moto_server'], 'moto', () => {
  test('holds an official image and a decoy of the same name, even after a reset', async () => {
    const moto = await startInstalledMoto();
    const credentials = { accessKeyId: 'test', secretAccessKey: 'test' };
    const ec2 = new EC2Client({ region: 'eu-central-1', endpoint: moto.url, credentials });
    try {
      await moto.reset();
      const Filters = [{ Name: 'name', Values: ['talos-v1.13.9-eu-central-1-arm64'] }];
      const { Images } = await ec2.send(new DescribeImagesCommand({ Filters }));
      expect(Images.map((image) => [image.OwnerId, image.Architecture])).toEqual([
        ['540036508848', 'arm64'],
        ['111122223333', 'arm64'],
      ]);
    } finally {
      ec2.destroy();
      await moto.stop();
    }
  });
});
