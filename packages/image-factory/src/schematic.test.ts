import { expect, test } from '@jest/globals';
import {
  EMPTY_SCHEMATIC_ID,
  diskImageUrl,
  installerImage,
  parseInstallerImage,
  schematicFor,
  schematicId,
} from './index.js';

test.each([
  [schematicFor({}), '376567988ad370138ad8b2698212367b8edcb69b5fd68c80be1f2ec7d603b4ba'],
  [
    schematicFor({ kernelArgs: ['noapic', 'nolapic'] }),
    '9cba8e32753f91a16c1837ab8abf356af021706ef284aef07380780177d9a06c',
  ],
  [
    { customization: { meta: [{ value: 'foo', key: 10 }] } },
    'd308a2a5ee2277bed5fbaa104fcbc8d59122abfa737df987a95b4ca763459a7f',
  ],
  [
    { customization: { secureboot: { includeWellKnownCertificates: true } } },
    'fa8e05f142a851d3ee568eb0a8e5841eaf6b0ebc8df9a63df16ac5ed2c04f3e6',
  ],
  [
    { overlay: { name: 'rpi_generic', image: 'siderolabs/sbc-raspberrypi' } },
    'ee21ef4a5ef808a9b7484cc0dda0f25075021691c8c09a276591eedb638ea1f9',
  ],
  [
    schematicFor({ extensions: ['siderolabs/qemu-guest-agent'] }),
    'ce4c980550dd2ab1b17bbf2b08801c7eb59418eafe8f279833297925d67c7515',
  ],
])("%j has the factory's id", (schematic, id) => {
  expect(schematicId(schematic)).toBe(id);
});

test('empty values do not count', () => {
  const customization = {
    extraKernelArgs: [],
    systemExtensions: {},
    secureboot: { includeWellKnownCertificates: false },
  };
  expect(schematicId({ customization })).toBe(EMPTY_SCHEMATIC_ID);
});

test('the order and spelling of extensions do not change the id, but the order of kernel arguments does', () => {
  const id = (options) => schematicId(schematicFor(options));
  expect(id({ extensions: ['ZFS ', 'iscsi-tools', 'siderolabs/zfs'] })).toBe(
    id({ extensions: ['iscsi-tools', 'zfs'] }),
  );
  expect(id({ kernelArgs: ['a=1', 'b=1'] })).not.toBe(id({ kernelArgs: ['b=1', 'a=1'] }));
});

test('every bad entry is reported, and no kernel argument is quoted', () => {
  const options = {
    extensions: ['ghcr.io/siderolabs/zfs:2', 'zfs', ''],
    kernelArgs: ['-console', 'token=MARKED:', 'a\nb'],
  };
  const paths = ['extensions[0]', 'extensions[2]', 'kernelArgs[1]', 'kernelArgs[2]'];
  expect(() => schematicFor(options)).toThrow(
    expect.objectContaining({
      problems: paths.map((path) => expect.objectContaining({ path })),
      message: expect.not.stringContaining('MARKED'),
    }),
  );
});

const id = EMPTY_SCHEMATIC_ID;

test('images are named by platform, schematic and version', () => {
  const image = { platform: 'hcloud', schematicId: id, version: '1.13.9', architecture: 'arm64' } as const;
  expect(installerImage(image)).toBe(`factory.talos.dev/hcloud-installer/${id}:v1.13.9`);
  expect(diskImageUrl(image)).toBe(`https://factory.talos.dev/image/${id}/v1.13.9/hcloud-arm64.raw.xz`);
  expect(diskImageUrl({ ...image, url: 'http://127.0.0.1:8080/factory/' })).toContain(':8080/factory/image/');
  expect(() => diskImageUrl({ ...image, url: 'factory.test' })).toThrow('not an HTTP URL');
  expect(() => installerImage({ ...image, schematicId: '../x' })).toThrow('not a schematic id');
  expect(() => installerImage({ ...image, version: '1.13' })).toThrow('not a full version');
});

test.each([
  [`factory.talos.dev/aws-installer/${id}:v1.14.0-rc.1`, { version: 'v1.14.0-rc.1', schematicId: id }],
  [`mirror.test:5000/installer/${id}:v1.9.6@sha256:${'a'.repeat(64)}`, { version: 'v1.9.6', schematicId: id }],
  ['ghcr.io/siderolabs/installer:v1.12.6', { version: 'v1.12.6' }],
  [`mirror.test:5000/installer@sha256:${'a'.repeat(64)}`, {}],
  ['installer:latest', {}],
])('reads %s', (image, parts) => {
  expect(parseInstallerImage(image)).toStrictEqual(parts);
});
