import { pause, type CallOptions } from '@taloskit/core';
import { startFixes, stopFixes } from './drift.js';
import type { Project, Target } from './project.js';
import type { LiveServer } from './wire.js';

const SHUTDOWN_CHECKS = 40;
const SHUTDOWN_CHECK_MS = 3000;

/** Keeps the disk's size, so that the server can be made smaller again. */
export async function resize(project: Project, server: Target, type: string, options: CallOptions): Promise<void> {
  const retype = { command: 'change_type', body: { server_type: type, upgrade_disk: false } };
  const fixes = (live: LiveServer) => (live.server_type.name === type ? [] : [...stopFixes(live), retype]);
  const start = () => project.update('servers', server, startFixes, options);
  const live = await project.existing('servers', server, options);
  try {
    if (live.server_type.name !== type) await shutDown(project, live, options);
    await project.update('servers', server, fixes, options);
  } catch (error) {
    // Better the old type than a node that is down. The first error is the one that explains.
    await start().catch(() => undefined);
    throw error;
  }
  await start();
}

/** Hetzner's action only presses the button. Returns when the server is off, or has had two minutes. */
async function shutDown(project: Project, server: LiveServer, options: CallOptions): Promise<void> {
  await project.applyFixes('servers', server, (live) => stopFixes(live, 'shutdown'), options);
  options.onProgress?.({ type: 'waiting', message: `${server.name} to shut down` });
  for (let check = 0; check < SHUTDOWN_CHECKS; check++) {
    const live = await project.api.find<LiveServer>(`/servers/${server.id}`, 'server', options);
    if (!live || live.status === 'off') return;
    await pause(SHUTDOWN_CHECK_MS, options);
  }
}
