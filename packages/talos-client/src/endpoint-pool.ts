import { setMaxListeners } from 'node:events';
import { TaloskitError, dialDirectly, throwIfAborted, type Dial } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Connection, Tls } from './connection.js';
import { Endpoint, type EndpointSettings } from './endpoint.js';
import { callError, type Attempt } from './errors.js';
import { STALLED_AFTER_MS, firstSuccess, settlesWithin } from './racing.js';
import { isFailure, isRouteFailure, type Failure, type Send } from './transport.js';

export interface ConnectOptions {
  /** Default: addresses are dialled as they are. */
  readonly dial?: Dial | undefined;
  /** The longest silence in a call. Pulls, upgrades and etcd's slow calls get 30 times this. Default: 30,000. */
  readonly requestTimeoutMs?: number | undefined;
}

const CONNECT_TIMEOUT_MS = 5000;
const SLOW_CALL_FACTOR = 30;
const MOST_REPLACEMENTS = 3;
/** Node's timers fire at once when given more. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Chooses the endpoint for each call, and moves to the next when one fails. */
export class EndpointPool {
  readonly #addresses: readonly string[];
  readonly #settings: EndpointSettings;
  readonly #requestTimeoutMs: number;
  readonly #endpoints = new Map<string, Endpoint>();
  /** The endpoint that last reached each node. */
  readonly #routes = new Map<string, string>();
  #lastWorking: string | undefined;
  #closed = false;

  constructor(
    addresses: readonly string[],
    tls: Tls,
    { dial = dialDirectly, requestTimeoutMs = 30_000 }: ConnectOptions,
  ) {
    this.#addresses = addresses;
    this.#settings = { tls, dial, connectTimeoutMs: Math.min(CONNECT_TIMEOUT_MS, requestTimeoutMs) };
    this.#requestTimeoutMs = requestTimeoutMs;
  }

  /** Without `node`, the endpoint answers for itself. */
  sender({ name, node, via }: { name: string; node?: string; via?: string | undefined }): Send {
    const route = `${name} ${via ?? ''}`;
    return async (rpc, options = {}) => {
      const { signal } = options;
      // Every call under way listens to the signal, and Node warns from the eleventh.
      if (signal) setMaxListeners(0, signal);
      const idleTimeoutMs = Math.min(this.#requestTimeoutMs * (rpc.slow ? SLOW_CALL_FACTOR : 1), LONGEST_TIMER_MS);
      const throwIfStopped = () => {
        throwIfAborted(options);
        if (this.#closed) throw new TaloskitError('The Talos client is closed.', { code: 'aborted' });
      };

      throwIfStopped();
      const attempts: Attempt[] = [];
      const untried = new Set(this.#inOrder([this.#routes.get(route), via, this.#lastWorking], node));
      const connect = async (endpoint: Endpoint) => {
        const connection = await endpoint.connectionFor(node, signal);
        if (!isFailure(connection)) return { endpoint, connection };
        if (untried.delete(endpoint)) attempts.push({ ...connection, endpoint: endpoint.address });
        return connection;
      };
      let replaced = 0;
      while (untried.size > 0) {
        const way = await firstWay([...untried], connect);
        throwIfStopped();
        if (isFailure(way)) continue;
        const { endpoint, connection } = way;
        // Another call may have replaced the connection since it was handed out.
        if (!connection.isReady && ++replaced <= MOST_REPLACEMENTS) continue;
        untried.delete(endpoint);
        const outcome = await endpoint.attempt(connection, rpc, { node, idleTimeoutMs, signal });
        if (!isFailure(outcome) || !isRouteFailure(outcome)) {
          this.#routes.set(route, endpoint.address);
          // A `via` from outside the list may be a worker, which does not forward calls.
          if (this.#addresses.includes(endpoint.address)) this.#lastWorking = endpoint.address;
          if (!isFailure(outcome)) return outcome;
          throw callError(rpc, name, [{ ...outcome, endpoint: endpoint.address }]);
        }
        throwIfStopped();
        attempts.push({ ...outcome, endpoint: endpoint.address });
        if (rpc.once && outcome.sent) break;
      }
      throw callError(rpc, name, attempts);
    };
  }

  close(): void {
    this.#closed = true;
    for (const endpoint of this.#endpoints.values()) endpoint.close();
  }

  #inOrder(preferred: readonly (string | undefined)[], node: string | undefined): Endpoint[] {
    return uniq([...preferred.filter((address) => address !== undefined), ...this.#addresses])
      .map((address) => {
        const endpoint = this.#endpoints.get(address) ?? new Endpoint(address, this.#settings);
        this.#endpoints.set(address, endpoint);
        return endpoint;
      })
      .sort(
        (a, b) => Number(a.failedRecently) - Number(b.failedRecently) || a.stalledCalls(node) - b.stalledCalls(node),
      );
  }
}

interface Way {
  readonly endpoint: Endpoint;
  readonly connection: Connection;
}

/** The first endpoint, unless it is slow to connect or likely to be: then whichever connects first. */
async function firstWay(endpoints: readonly Endpoint[], connect: (endpoint: Endpoint) => Promise<Way | Failure>) {
  const [first, ...others] = endpoints as [Endpoint, ...Endpoint[]];
  const preferred = connect(first);
  const isPrompt = others.length === 0 || (await settlesWithin(first.failedRecently ? 0 : STALLED_AFTER_MS, preferred));
  return isPrompt ? preferred : firstSuccess([preferred, ...others.map(connect)]);
}
