// Hetzner has no image upload: a temporary server writes Talos to its own disk from the rescue system.
import { ownerLabels } from '@taloskit/cloud-kit';
import { hasCode, messageOf, parseVersion, type Architecture, type CallOptions, type Labels } from '@taloskit/core';
import { diskImageUrl, imageFactory, schematicFor } from '@taloskit/image-factory';
import { startFixes, stopFixes } from './drift.js';
import type { Project } from './project.js';
import { FailedAction, unlessMissing, withRetries } from './refusals.js';
import { writeDisk } from './rescue.js';
import { resize } from './resize.js';
import { generateSshKey } from './ssh-key.js';
import { orderFirst, type Offer } from './stock.js';
import type { Image, LiveServer, Resource, Started } from './wire.js';

export const BUILDER_ROLE = 'image-builder';
const CLEANUP_MS = 45_000;
/** An IPv6 address would count against the project's limit too. */
const IPV4_ONLY = { enable_ipv4: true, enable_ipv6: false };

interface Build {
  readonly architecture: Architecture;
  /** Best first. Their image is any system's: it is overwritten. */
  readonly builders: readonly Offer[];
  /** The type that the builder grows to, with its disk kept, where those have too little memory. */
  readonly growsTo?: string;
  readonly description: string;
  readonly labels: Labels;
}

type Made = Partial<Record<'ssh_keys' | 'servers', Resource>>;

export async function buildSnapshot(project: Project, build: Build, options: CallOptions): Promise<Image> {
  const { architecture } = build;
  const { cluster, talos, imageFactoryUrl: url, dial, actionTimeoutMs: timeoutMs } = project.settings;
  // The factory serves only schematics that it has been given.
  const schematicId = await imageFactory({ url }).upload(schematicFor(talos), options);
  const version = parseVersion(talos.version).tag;
  const imageUrl = diskImageUrl({ platform: 'hcloud', schematicId, version, architecture, url });
  const owned = { name: `${cluster}-builder-${architecture}`, labels: ownerLabels({ cluster, role: BUILDER_ROLE }) };
  const { publicKey, privateKey } = generateSshKey();
  const made: Made = {};
  try {
    const key = await project.create('ssh_keys', { ...owned, public_key: publicKey }, options);
    made.ssh_keys = key;
    const body = { ...owned, ssh_keys: [key.name], start_after_create: false, public_net: IPV4_ONLY };
    const server = await orderFirst(project, { body, offers: build.builders }, options);
    made.servers = server;
    if (build.growsTo !== undefined) {
      await resize(project, server, build.growsTo, options);
      await project.update('servers', server, stopFixes, options);
    }
    const rescue = { command: 'enable_rescue', body: { type: 'linux64', ssh_keys: [key.id] } };
    await project.applyFixes('servers', server, (live) => (live.rescue_enabled ? [] : [rescue]), options);
    await project.applyFixes('servers', { ...server, status: 'off' }, startFixes, options);
    await writeDisk({ host: server.public_net.ipv4?.ip ?? '', privateKey, imageUrl, dial, timeoutMs }, options);
    // The disk is synced, and a reboot would let Talos initialise itself.
    await project.update('servers', server, stopFixes, options);
    return await takeSnapshot(project, server, build, options);
  } finally {
    await cleanUp(project, owned.name, made, options);
  }
}

/** Snapshots have no unique name, so after a lost reply ours is known by the server it was taken from. */
function takeSnapshot(project: Project, server: LiveServer, build: Build, options: CallOptions): Promise<Image> {
  const { api, actions } = project;
  const about = `snapshot ${build.description}`;
  return withRetries(async (isRepeat) => {
    if (isRepeat) {
      await project.existing('servers', server, options);
      const snapshots = await api.list('images', { type: 'snapshot', status: 'available' }, options);
      const taken = snapshots.find(({ created_from }) => created_from?.id === server.id);
      if (taken) return taken;
    }
    const body = { type: 'snapshot', description: build.description, labels: build.labels };
    const path = `/servers/${server.id}/actions/create_image`;
    const reply = await api.send<Started & { image: Image }>({ method: 'POST', path, body, about }, options);
    await actions.finish(reply, about, options).catch(async (error: unknown) => {
      const discard = () => api.send({ method: 'DELETE', path: `/images/${reply.image.id}`, about }, options);
      if (error instanceof FailedAction) await withRetries(discard, options).catch(unlessMissing);
      throw error;
    });
    return reply.image;
  }, options);
}

/** Has its own signal, so that an interrupted run cleans up too. A creation that was cut short is found by name. */
async function cleanUp(
  project: Project,
  name: string,
  made: Made,
  { timeScale, onProgress }: CallOptions,
): Promise<void> {
  const options = { timeScale, signal: AbortSignal.timeout(CLEANUP_MS), urgent: true };
  // The key first: only a leftover server makes the next run look for leftovers.
  for (const kind of ['ssh_keys', 'servers'] as const) {
    try {
      const leftover = made[kind] ?? (await project.named(kind, name, options));
      if (leftover) await project.remove(kind, leftover, options);
    } catch (error) {
      const why = hasCode(error, 'aborted') ? 'it took too long' : messageOf(error);
      onProgress?.({ type: 'notice', message: `${name} may be left (${why}). The next apply or destroy removes it.` });
    }
  }
}
