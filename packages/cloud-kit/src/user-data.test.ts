import { expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { blueprintOf } from './blueprint.js';
import { zoneOf } from './testing/fixtures.js';
import { userDataFor } from './user-data.js';

const network = blueprintOf([zoneOf({ controlPlanes: 0 })]);
const worker = network.servers[1];

function userData(length, { reserved = true, ...rules } = {}) {
  const configs = { nodes: { [worker.name]: new Secret('a'.repeat(length)) }, platforms: { 'r-1': { reserved } } };
  return userDataFor(worker, { network, configs }, { limit: 1000, ...rules });
}

test('a config is compressed only where it must be', () => {
  const compress = () => 'packed';
  expect([1000, 1001].map((length) => userData(length, { compress }).reveal())).toEqual(['a'.repeat(1000), 'packed']);
});

test('a config with stand-ins leaves room for the real addresses', () => {
  expect(userData(900, { reserved: false })).toEqual({
    path: 'r-1.workers.web',
    message: expect.stringContaining('needs 900 bytes of user data, but 744 fit'),
  });
});

test('a node without a config is a problem', () => {
  expect(userData(0).message).toMatch(/has no config for demo-r-1-worker-1/);
});

test('a router admits SSH from the internet only where its zone names a key', () => {
  const sources = [undefined, 'mine'].map((sshKey) => {
    const network = blueprintOf([{ ...zoneOf({}), sshKey }]);
    const data = userDataFor(network.router, { network, configs: { nodes: {}, platforms: {} } }, { limit: 16_000 });
    return /(\S+) tcp dport 22 accept/.exec(data.reveal())[1];
  });
  expect(sources).toEqual(['10.1.11.0/24', '0.0.0.0/0']);
});
