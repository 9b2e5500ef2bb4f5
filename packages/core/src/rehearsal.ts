import { isRecord } from './collections.js';
import { formatHostPort, type Dial } from './dial.js';
import { TaloskitError, messageOf } from './errors.js';

/** Empty outside a rehearsal. */
export interface Rehearsal {
  /** Differs for each sandbox: keep a rehearsal's secrets apart by it. */
  readonly id?: string;
  readonly dial?: Dial;
  readonly timeScale?: number;
}

const ENDPOINTS = ['HCLOUD_ENDPOINT', 'TALOSKIT_DIAL_URL', 'TALOSKIT_IMAGE_FACTORY_URL'];

export const isLoopbackUrl = (url = '') => /^http:\/\/(127\.0\.0\.1|localhost|\[::1\]):\d+(\/|$)/.test(url);

/** Reads the settings of `taloskit sandbox`. A rehearsal refuses every endpoint that is not loopback. */
export function rehearsalOf(env: Readonly<Record<string, string | undefined>> = process.env): Rehearsal {
  if (!env.TALOSKIT_REHEARSAL) return {};
  const outside = [...ENDPOINTS, ...(env.AWS_ENDPOINT_URL ? ['AWS_ENDPOINT_URL'] : [])].find(
    (name) => !isLoopbackUrl(env[name]),
  );
  if (outside !== undefined) {
    throw new TaloskitError(`This is a rehearsal, but ${outside} is not a loopback address.`, {
      code: 'refused',
      hint: "Load the sandbox's env file again, or unset TALOSKIT_REHEARSAL and the rest of it for a real run.",
    });
  }
  return {
    id: env.TALOSKIT_REHEARSAL.replace(/\W/g, ''),
    dial: sandboxDial(env.TALOSKIT_DIAL_URL ?? ''),
    timeScale: Number(env.TALOSKIT_TIME_SCALE) || undefined,
  };
}

function sandboxDial(url: string): Dial {
  return async (target) => {
    const { host, port, service } = target;
    const query = new URLSearchParams({ host, port: String(port), ...(service && { service }) });
    const answer: unknown = await fetch(`${url}?${query.toString()}`, { signal: AbortSignal.timeout(30_000) })
      .then((response) => response.json())
      .catch((error: unknown) => {
        throw new TaloskitError(`The sandbox does not answer: ${messageOf(error)}`, {
          code: 'unreachable',
          transient: true,
        });
      });
    if (isRecord(answer) && typeof answer.port === 'number') {
      return { host: '127.0.0.1', port: answer.port, ...(service && { simulated: true }) };
    }
    throw new TaloskitError(`The sandbox has no port for ${formatHostPort(target)}.`, { code: 'unreachable' });
  };
}
