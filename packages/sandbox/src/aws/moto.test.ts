import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { DescribeImagesCommand, EC2Client } from '@aws-sdk/client-ec2';
import { afterAll, expect, test } from '@jest/globals';
import { describeWithJudges } from '../../../../test/support/judges.js';
import { startMoto as startInstalledMoto } from '../../../../test/support/moto.js';
import { startSandbox } from '../sandbox.js';
import { startMoto } from './moto.js';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

test('a missing moto is an error that says how to install it', async () => {
  await expect(startMoto({ command: '/nonexistent/moto_server' })).rejects.toThrow(/ENOENT.*pip install/);
});

const folder = mkdtempSync(join(tmpdir(), 'taloskit-fake-moto-'));
afterAll(() => rmSync(folder, { recursive: true }));

/** Starts a stand-in for moto_server. `answer` gets the images that it was given, and gives a status and images. */
function startFake(answer) {
  const command = join(mkdtempSync(join(folder, 'bin-')), 'moto_server.cjs');
  const source = `#!${process.execPath}
    const [status, images] = (${answer})(require(process.env.MOTO_AMIS_PATH));
    const list = images.map(({ name }) => '<item><name>' + name + '</name></item>').join('');
    const server = require('http').createServer((_, reply) =>
      reply.writeHead(status).end('<Reply><imagesSet>' + list + '</imagesSet></Reply>'));
    server.listen(0, '127.0.0.1', () => console.error('Running on http://127.0.0.1:' + server.address().port));`;
  writeFileSync(command, source, { mode: 0o755 });
  return startMoto({ command });
}

test('a moto that crashes on dated images, as 5.2.1 does, gets undated ones', async () => {
  const moto = await startFake((images) => [images.some((image) => image.creation_date) ? 500 : 200, images]);
  const sandbox = await startSandbox({ aws: moto.url }).finally(moto.stop);
  await sandbox.close();
  expect(sandbox.env).toHaveProperty('AWS_ENDPOINT_URL');
});

test.each([
  ['holds no Talos images', () => [200, []]],
  ['fails at EC2 calls', () => [500, []]],
])('the sandbox does not start on a moto that %s, or has stopped', async (cause, answer) => {
  const moto = await startFake(answer);
  await expect(startSandbox({ aws: moto.url }).finally(moto.stop)).rejects.toThrow(cause);
  await expect(startSandbox({ aws: moto.url })).rejects.toThrow('does not answer');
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
