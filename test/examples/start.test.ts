import { once } from 'node:events';
import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { expect, test } from '@jest/globals';
import { workspace } from '../support/cli.js';

test('`npm start` deploys six zones and plans nothing more, and never uses the real token', async () => {
  const requests = [];
  const realCloud = createServer(({ url }, response) => (requests.push(url), response.end())).listen(0, '127.0.0.1');
  await once(realCloud, 'listening');
  const env = { HCLOUD_TOKEN: 'a'.repeat(64), HCLOUD_ENDPOINT: `http://127.0.0.1:${realCloud.address().port}/v1` };

  const { code, stdout, stderr } = await workspace(env).launch(process.execPath, [resolve('tools/demo.js')]).ended;

  realCloud.close();
  expect({ code, requests }).toEqual({ code: 0, requests: [] });
  expect(stdout).toMatch(/demo is healthy.*5 of 5 members.*Wrote talosconfig.*Wrote kubeconfig.*No changes/s);
  expect(new Set(stderr.match(/(nuremberg|falkenstein)-\d:/g)).size).toBe(6);
});
