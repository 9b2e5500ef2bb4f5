// A control plane's apid keeps one connection to each node that it forwards to, and puts no time limit on a call.
import { DURATIONS } from '../durations.js';
import type { Boot } from '../talos/boot.js';

interface Link {
  /** The boot at the far end. */
  readonly peer?: Boot;
  /** Settles when calls that wait on it are to look again. */
  readonly stall?: Promise<void>;
}

const links = new WeakMap<Boot, Map<string, Link>>();

function linksOf(boot: Boot): Map<string, Link> {
  const own = links.get(boot) ?? new Map<string, Link>();
  links.set(boot, own);
  return own;
}

export function noteConnection(boot: Boot, host: string, peer: Boot | undefined): void {
  linksOf(boot).set(host, { peer });
}

/**
 * Waits as a call to a host that sends nothing back does: until the host is there again, or the connection fails.
 * A node that goes down in order closes its connections, so only a crash or a cut leaves an old one open.
 */
export function stall(boot: Boot, host: string, isBack: () => boolean): Promise<void> {
  const own = linksOf(boot);
  const { peer, stall: running } = own.get(host) ?? {};
  if (running) return running;
  const isOpen = peer !== undefined && (!peer.ended || peer.vanished);
  const limit = isOpen ? DURATIONS.unacknowledged : DURATIONS.proxyDial;
  const wait = async () => {
    // TCP sends again after ever longer pauses.
    for (let [spent, pause] = [0, 1]; spent < limit && !isBack(); pause = Math.min(2 * pause, 120)) {
      const seconds = Math.min(pause, limit - spent);
      await boot.sleep(seconds);
      spent += seconds;
    }
  };
  const started = wait().then(() => void own.delete(host));
  own.set(host, { stall: started });
  return started;
}
