import { beforeEach, expect, test } from '@jest/globals';
import ssh2 from 'ssh2';
import { EMPTY_SCHEMATIC } from '../../image-factory.js';
import { SERVER, sshKeyPair, until } from '../testing/client.js';
import { useCloud } from '../testing/cloud.js';

const cloud = useCloud();
const keys = sshKeyPair();
let builder;

const act = (action, body?) => cloud.done('POST', `/servers/${builder.id}/actions/${action}`, body);
const imageUrl = (file = 'hcloud-amd64.raw.xz', id = EMPTY_SCHEMATIC) =>
  `${cloud.factory.url}/image/${id}/v1.13.2/${file}`;
const write = (url = imageUrl()) => `curl -fsSL '${url}' | xz -dc | dd of=/dev/sda bs=4M`;

async function ssh(command, login = { privateKey: keys.privateKey }) {
  const address = await cloud.dial({ host: builder.public_net.ipv4.ip, port: 22 });
  const client = new ssh2.Client();
  return new Promise((resolve, reject) => {
    client.on('error', reject).on('close', () => reject(new Error('closed')));
    client.on('ready', () => client.exec(command, (_, channel) => channel.resume().on('close', resolve)));
    client.connect({ ...address, username: 'root', ...login });
  }).finally(() => client.end());
}

/** What a server made from the builder's snapshot would boot. */
async function snapshotDisk() {
  await act('poweroff');
  const { image } = await act('create_image', { type: 'snapshot' });
  await cloud.create('server', { ...SERVER, name: 'node', image: image.id });
  return cloud.world.hosts.get('node')?.spec.disk;
}

beforeEach(async () => {
  const key = await cloud.create('ssh_key', { name: 'key', public_key: keys.publicKey });
  builder = await cloud.create('server', { ...SERVER, start_after_create: false });
  await act('enable_rescue', { ssh_keys: [key.id] });
  await act('poweron');
  await until(async () => (await ssh('true').catch(() => 1)) === 0);
});

test('only the rescue key logs in', async () => {
  await expect(ssh('true', { privateKey: sshKeyPair().privateKey })).rejects.toThrow('authentication');
  await expect(ssh('true', { password: 'secret' })).rejects.toThrow('authentication');
});

test.each([
  () => `set -euo pipefail\nblkdiscard -f /dev/sda || true\n${write()}\nsync`,
  () => `bash -o pipefail -c "${write()} && sync"`,
  () => `wget -qO- ${imageUrl('hcloud-amd64.raw.zst')} 2>/dev/null | zstdcat > /dev/sda`,
])('script %# writes Talos', async (script) => {
  expect(await ssh(script())).toBe(0);
  expect(await snapshotDisk()).toEqual({ system: 'talos', version: 'v1.13.2', schematic: EMPTY_SCHEMATIC });
});

test.each([
  ['another architecture', () => write(imageUrl('hcloud-arm64.raw.xz'))],
  ['another platform', () => write(imageUrl('aws-amd64.raw.xz'))],
  ['the wrong decompressor', () => write(imageUrl('hcloud-amd64.raw.gz'))],
  ['no decompressor', () => write().replace('| xz -dc', '')],
  ['a redirect that is not followed', () => write().replace('-fsSL', '-fsS')],
  ['a schematic that was never uploaded', () => write(imageUrl(undefined, 'a'.repeat(64)))],
  ['a discard afterwards', () => `${write()}; blkdiscard /dev/sda`],
])('%s leaves a disk that does not boot', async (_, script) => {
  expect(await ssh(script())).toBe(0);
  expect(await snapshotDisk()).toBeUndefined();
});

test('an uploaded schematic can be written', async () => {
  const body = 'customization: { systemExtensions: { officialExtensions: [siderolabs/zfs] } }';
  const { id } = await (await fetch(`${cloud.factory.url}/schematics`, { method: 'POST', body })).json();
  await ssh(write(imageUrl(undefined, id)));

  expect(await snapshotDisk()).toMatchObject({ schematic: id });
});

test('a snapshot is spoilt once Talos has run from the disk', async () => {
  await ssh(write());
  await act('reboot');

  expect(await snapshotDisk()).toBeUndefined();
});

test('a broken download fails the command only with pipefail in bash, and the script only with errexit', async () => {
  cloud.hcloud.settings.failDownloads = true;

  expect(await ssh(write())).toBe(0);
  expect(await ssh(`set -o pipefail; ${write()}`)).toBe(0);
  expect(await ssh(`bash -c "set -o pipefail; ${write()}"`)).toBe(18);
  expect(await ssh(`bash -c "set -o pipefail; ${write()}; sync"`)).toBe(0);
  expect(await ssh(`bash -c "set -eo pipefail; ${write()}; sync"`)).toBe(18);
  expect(await ssh(`set -o pipefail; bash -c "${write()}"`)).toBe(0);
  expect(await snapshotDisk()).toBeUndefined();
});

test('what the sandbox cannot interpret fails', async () => {
  expect([await ssh('apt-get update'), await ssh('echo $HOME'), await ssh("echo 'open")]).toEqual([127, 2, 2]);
});
