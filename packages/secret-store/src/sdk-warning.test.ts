// In a file of its own, as the SDK warns only for the first client that it constructs.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, jest, test } from '@jest/globals';
import { secretsManagerStore } from './secrets-manager-store.js';

test("the AWS store gives no warning about Node's version, and leaves the environment as it was", async () => {
  const server = createServer((_, response) => response.writeHead(400).end('{"__type":"ResourceNotFoundException"}'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const environment = { AWS_ACCESS_KEY_ID: 'test', AWS_SECRET_ACCESS_KEY: 'test' };
  jest.replaceProperty(process, 'env', { ...environment });
  const emitWarning = jest.spyOn(process, 'emitWarning').mockImplementation(() => {});
  try {
    const endpoint = `http://127.0.0.1:${server.address().port}`;

    expect(await secretsManagerStore({ name: 'demo', region: 'eu-central-1', endpoint }).read()).toBeUndefined();

    expect(emitWarning).not.toHaveBeenCalled();
    expect(process.env).toEqual(environment);
  } finally {
    jest.restoreAllMocks();
    server.close();
  }
});
