import { createHash } from 'node:crypto';
import { parse, stringify } from 'yaml';
import * as z from 'zod';
import { breakConnection, serveHttp, type HttpCall } from './serve.js';
import type { Traffic } from './traffic.js';

const LAST_PATCHES = { '1.8': 4, '1.9': 6, '1.10': 9, '1.11': 6, '1.12': 11, '1.13': 9 };

export const TALOS_VERSIONS = Object.entries(LAST_PATCHES).flatMap(([minor, last]) =>
  Array.from({ length: last + 1 }, (_, patch) => `v${minor}.${patch}`),
);
const OFFERED_VERSIONS = [...TALOS_VERSIONS, 'v1.14.0-rc.1', 'v1.14.0'];

const EXTENSIONS = [
  ...['amd-ucode', 'binfmt-misc', 'btrfs', 'cloudflared', 'crun', 'drbd', 'ecr-credential-provider', 'fuse3', 'gvisor'],
  ...['intel-ucode', 'iscsi-tools', 'kata-containers', 'nfsd', 'nut-client', 'nvme-cli', 'qemu-guest-agent', 'spin'],
  ...['stargz-snapshotter', 'tailscale', 'util-linux-tools', 'wasmedge', 'zfs'],
].map((name) => `siderolabs/${name}`);

const strings = z.array(z.string());
const section = <T extends z.ZodRawShape>(shape: T) => z.strictObject(shape).partial();
// Parsing puts the keys in this order, which is the one that the id is computed from.
const schematic = section({
  overlay: section({ image: z.string(), name: z.string(), options: z.record(z.string(), z.unknown()) }),
  customization: section({
    extraKernelArgs: strings,
    meta: z.array(z.strictObject({ key: z.int(), value: z.string() })),
    systemExtensions: section({ officialExtensions: strings }),
    bootloader: z.string(),
    secureboot: section({ includeWellKnownCertificates: z.boolean() }),
  }),
});
type Schematic = z.infer<typeof schematic>;

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value : undefined;
  if (typeof value !== 'object' || value === null) return value || undefined;
  const entries = Object.entries(value)
    .map(([key, inner]) => [key, withoutEmpty(inner)])
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

function canonical({ overlay, customization }: Schematic): string {
  const document = { overlay: withoutEmpty(overlay), customization: withoutEmpty(customization) ?? {} };
  return stringify(document, { indent: 4, lineWidth: 0 });
}

const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');

export const EMPTY_SCHEMATIC = sha256(canonical({}));

const OF_OFFICIAL_AMIS: Schematic = {
  customization: { systemExtensions: { officialExtensions: ['siderolabs/ecr-credential-provider'] } },
};

/** What a download from the factory holds. */
export interface DiskImage {
  readonly version: string;
  readonly schematic: string;
  readonly platform: string;
  readonly architecture: string;
  readonly compression: string | undefined;
}

export interface ImageFactory {
  readonly url: string;
  /** Undefined where the factory would answer with an error. */
  image(url: string): DiskImage | undefined;
  /** Whether an installer can be built for this schematic id. */
  knows(schematic: string): boolean;
  close(): Promise<void>;
}

const IMAGE_PATH = /^\/image\/(\w+)\/([^/]+)\/(\w+)-(amd64|arm64)\.raw(?:\.(xz|gz|zst))?$/;

/** Extension names are only resolved when an image is built. */
function isBuildable(known: Schematic | undefined): boolean {
  const extensions = known?.customization?.systemExtensions?.officialExtensions ?? [];
  return known !== undefined && extensions.every((name) => EXTENSIONS.includes(name));
}

export async function startImageFactory(traffic: Traffic): Promise<ImageFactory> {
  const schematics = new Map(
    [{}, OF_OFFICIAL_AMIS].map((known): [string, Schematic] => [sha256(canonical(known)), known]),
  );

  function upload(body: string): [number, unknown] {
    let uploaded: Schematic;
    try {
      uploaded = schematic.parse(parse(body, { logLevel: 'error' }));
    } catch (error) {
      return [400, error instanceof z.ZodError ? z.prettifyError(error) : 'the schematic is not YAML'];
    }
    const text = canonical(uploaded);
    schematics.set(sha256(text), uploaded);
    return [201, { id: sha256(text), schematic: text }];
  }

  function answer(operation: string, target: string, body: string): [number, unknown] {
    const known = schematics.get(target);
    if (operation === 'POST /schematics') return upload(body);
    if (operation === 'GET /schematics/{id}' && known) return [200, canonical(known)];
    if (operation === 'GET /versions') return [200, OFFERED_VERSIONS];
    if (operation === 'GET /version/{id}/extensions/official' && OFFERED_VERSIONS.includes(tag(target))) {
      return [200, EXTENSIONS.map(describeExtension)];
    }
    return [404, 'not found'];
  }

  function handle({ method, url, body, response }: HttpCall): void {
    const [, first = '', target, ...rest] = url.pathname.split('/');
    const operation = `${method} /${[first, ...(target ? ['{id}'] : []), ...rest].join('/')}`;
    const fault = traffic.admit({ service: 'image-factory', operation, target, write: method !== 'GET' });
    if (breakConnection(response, fault)) return;
    const [status, content] =
      fault && fault !== 'lost-reply'
        ? [fault === 'throttle' ? 429 : 503, 'try again later']
        : answer(operation, target ?? '', body);
    if (fault === 'lost-reply') return void breakConnection(response, 'reset');
    const isText = typeof content === 'string';
    response.writeHead(status, { 'content-type': isText ? 'text/plain' : 'application/json' });
    response.end(isText ? content : JSON.stringify(content));
  }

  const service = await serveHttp(handle);
  return {
    ...service,
    knows: (id) => isBuildable(schematics.get(id)),
    image(url) {
      const origin = [service.url, 'https://factory.talos.dev'].find((each) => url.startsWith(`${each}/`));
      const match = origin && IMAGE_PATH.exec(url.slice(origin.length));
      if (!match) return undefined;
      const [, id = '', version = '', platform = '', architecture = '', compression] = match;
      const builds = isBuildable(schematics.get(id)) && OFFERED_VERSIONS.includes(tag(version));
      return builds ? { schematic: id, version: tag(version), platform, architecture, compression } : undefined;
    },
  };
}

const tag = (version: string) => version.replace(/^v?/, 'v');

function describeExtension(name: string) {
  const digest = `sha256:${sha256(name)}`;
  return { name, ref: `ghcr.io/${name}:v1.0.0`, digest, author: 'Sidero Labs', description: `Simulated ${name}` };
}
