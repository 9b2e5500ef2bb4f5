import { createHash, randomBytes } from 'node:crypto';
import { readFile, readlink } from 'node:fs/promises';
import { hostname, networkInterfaces } from 'node:os';
import { TaloskitError, anySignal, formatDuration, messageOf, pause, retry, systemCode } from '@taloskit/core';
import type { CallOptions, Labels } from '@taloskit/core';

/** A free resource with a unique name. */
export interface LockStore {
  /** False if the name is taken. */
  create(labels: Labels, options: CallOptions): Promise<boolean>;
  read(options: CallOptions): Promise<{ id: string; labels: Labels } | undefined>;
  /** False if that lock is gone. Must not queue behind other requests. */
  renew(id: string, labels: Labels, options: CallOptions): Promise<boolean>;
  /** Succeeds if it is already gone, and never removes a later lock of the same name. */
  remove(id: string, options: CallOptions): Promise<void>;
}

const HEARTBEAT_MS = 20_000;
/** A holder that cannot renew stops well before others may take over. */
const GIVE_UP_MS = 90_000;
const LEASE_MS = 120_000;
const WATCH_MS = 2 * HEARTBEAT_MS + 5000;
const RELEASE_MS = 10_000;

const KEYS = {
  run: 'lock.taloskit/run',
  host: 'lock.taloskit/host',
  machine: 'lock.taloskit/machine',
  pid: 'lock.taloskit/pid',
  renewed: 'lock.taloskit/renewed',
} as const;

/** Runs of this process that ended, perhaps without being able to release. */
const endedRuns = new Set<string>();

/** Does the work while holding every store's lock. The work's signal aborts if a lock is lost. */
export async function withLock<T>(
  stores: readonly LockStore[],
  options: CallOptions,
  work: (options: CallOptions) => Promise<T>,
): Promise<T> {
  const run = randomBytes(8).toString('hex');
  const holder = {
    [KEYS.run]: run,
    [KEYS.host]: hostname()
      .slice(0, 63)
      .replace(/[^\w.-]/g, '-')
      .replace(/^[_.-]+|[_.-]+$/g, ''),
    [KEYS.machine]: await machineId(),
    [KEYS.pid]: String(process.pid),
  };
  const labels = () => ({ ...holder, [KEYS.renewed]: String(Date.now()) });
  const { onProgress, timeScale } = options;
  const held = new Map<LockStore, string>();
  const lost = new AbortController();
  const ended = new AbortController();
  let renewedAt = Date.now();

  const heartbeat = setInterval(() => {
    const lose = (why: string) => {
      const hint = 'Run the same command again once no other run is active.';
      lost.abort(new TaloskitError(`Stopped, because the cluster's lock ${why}.`, { code: 'locked', hint }));
    };
    const startedAt = Date.now();
    if (startedAt - renewedAt > GIVE_UP_MS) lose('could not be renewed');
    Promise.all([...held].map(([store, id]) => store.renew(id, labels(), { timeScale, signal: ended.signal }))).then(
      (kept) => {
        if (kept.every(Boolean)) renewedAt = Math.max(renewedAt, startedAt);
        else lose('was taken over');
      },
      (error: unknown) => onProgress?.({ type: 'debug', message: `Renewing the lock failed: ${messageOf(error)}` }),
    );
  }, HEARTBEAT_MS);

  try {
    for (const store of stores) held.set(store, await acquire(store, labels(), options));
    return await work({
      ...options,
      signal: anySignal(lost.signal, options.signal),
    });
  } finally {
    clearInterval(heartbeat);
    ended.abort();
    endedRuns.add(run);
    // With a signal of its own, so that an interrupted run still releases.
    const release = { timeScale, signal: AbortSignal.timeout(RELEASE_MS) };
    await Promise.all([...held].map(([store, id]) => store.remove(id, release))).catch(() => {
      const message = `The cluster's lock could not be released. It lapses within ${formatDuration(LEASE_MS)}.`;
      onProgress?.({ type: 'notice', message });
    });
  }
}

function acquire(store: LockStore, own: Labels, options: CallOptions): Promise<string> {
  const hint = 'Run the same command again.';
  const contended = new TaloskitError("The cluster's lock keeps changing hands.", { code: 'locked', hint });
  const attempt = async () => {
    // Read back even after "taken": the taker may be our own request, whose reply was lost.
    await store.create(own, options);
    const lock = await store.read(options);
    if (!lock) throw contended;
    if (lock.labels[KEYS.run] === own[KEYS.run]) return lock.id;
    if (!hasEnded(lock.labels, own) && !(await hasLapsed(store, lock.labels, options))) throw heldError(lock.labels);
    await store.remove(lock.id, options);
    throw contended;
  };
  return retry(attempt, { ...options, when: (error) => error === contended });
}

function hasEnded(lock: Labels, own: Labels): boolean {
  if (endedRuns.has(lock[KEYS.run] ?? '')) return true;
  if (lock[KEYS.machine] !== own[KEYS.machine]) return false;
  try {
    return !process.kill(Number(lock[KEYS.pid]), 0);
  } catch (error) {
    return systemCode(error) === 'ESRCH';
  }
}

/** The holder's clock may be behind ours, so a lock that looks old is also watched for a sign of life. */
async function hasLapsed(store: LockStore, lock: Labels, options: CallOptions): Promise<boolean> {
  if (Date.now() - Number(lock[KEYS.renewed]) <= LEASE_MS) return false;
  options.onProgress?.({ type: 'waiting', message: 'an old lock: checking that its run has ended' });
  await pause(WATCH_MS, options);
  const later = await store.read(options);
  return !later || later.labels[KEYS.renewed] === lock[KEYS.renewed];
}

function heldError(lock: Labels): TaloskitError {
  const age = formatDuration(Math.max(0, Date.now() - Number(lock[KEYS.renewed])));
  const holder = `process ${lock[KEYS.pid] ?? '?'} on ${lock[KEYS.host] ?? '?'}`;
  return new TaloskitError(`Another run holds this cluster: ${holder}, last heard from ${age} ago.`, {
    code: 'locked',
    hint: `Wait for it to end. If it was killed, its lock lapses within ${formatDuration(LEASE_MS)}.`,
  });
}

/** Equal only where process ids mean the same: host names alone repeat across CI runners and containers. */
async function machineId(): Promise<string> {
  const identity =
    process.platform === 'linux'
      ? await Promise.all([readFile('/proc/sys/kernel/random/boot_id', 'utf8'), readlink('/proc/self/ns/pid')])
      : Object.values(networkInterfaces()).flatMap((links) => links?.[0]?.mac ?? []);
  return createHash('sha256')
    .update([hostname(), ...identity].join())
    .digest('hex')
    .slice(0, 16);
}
