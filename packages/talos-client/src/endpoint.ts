import { PORTS, abortedError, parseHostPort, type Dial } from '@taloskit/core';
import type { Connection, Exchange, Tls } from './connection.js';
import { isFailure, isRouteFailure, type Failure, type Rpc } from './transport.js';

export interface EndpointSettings {
  readonly tls: Tls;
  readonly dial: Dial;
  readonly connectTimeoutMs: number;
}

const AVOID_FOR_MS = 30_000;

/** An address that serves the Talos API: a control plane, or a balancer before several. All nodes share its connection. */
export class Endpoint {
  readonly address: string;
  readonly #settings: EndpointSettings;
  /** Includes draining ones that still carry calls. */
  readonly #connections = new Set<Connection>();
  #current: Connection | undefined;
  #connecting: Promise<Connection | Failure> | undefined;
  #avoidUntil = 0;
  #closed = false;

  constructor(address: string, settings: EndpointSettings) {
    this.address = address;
    this.#settings = settings;
  }

  /** It recently refused to connect or went silent, so others should be tried first. */
  get failedRecently(): boolean {
    return Date.now() < this.#avoidUntil;
  }

  async attempt<Request, Reply>(rpc: Rpc<Request, Reply>, exchange: Exchange): Promise<Reply[] | Failure> {
    // A balancer pins a connection to one control plane, which may be cut off from the node. It is replaced when an
    // unreachable node is tried again, not at each failure, so a round of calls costs one connection at most.
    if (this.#current?.unreachableNodes.has(exchange.node)) this.#current.drain();
    const connection = this.#current?.isUsable ? this.#current : await untilAborted(this.#connect(), exchange.signal);
    if (isFailure(connection)) return connection;
    if (!connection.isUsable) return { status: 'UNAVAILABLE', details: 'the connection closed at once', sent: false };

    const outcome = await connection.exchange(rpc, exchange);
    if (!isFailure(outcome) || !isRouteFailure(outcome)) {
      this.#avoidUntil = 0;
    } else if (outcome.status === 'DEADLINE_EXCEEDED') {
      this.#avoidUntil = Date.now() + AVOID_FOR_MS;
      connection.drain();
    } else {
      connection.unreachableNodes.add(exchange.node);
    }
    return outcome;
  }

  close(): void {
    this.#closed = true;
    for (const connection of this.#connections) connection.close();
  }

  #connect(): Promise<Connection | Failure> {
    this.#connecting ??= this.#open().finally(() => (this.#connecting = undefined));
    return this.#connecting;
  }

  async #open(): Promise<Connection | Failure> {
    const { tls, dial, connectTimeoutMs } = this.#settings;
    this.#current?.drain();
    this.#current = undefined;
    const target = parseHostPort(this.address, PORTS.talos);
    // Loaded here so that importing the package does not load grpc-js.
    const [{ Connection }, dialled] = await Promise.all([import('./connection.js'), dial(target)]);
    if (this.#closed) return { status: 'CANCELLED', details: 'the client is closed', sent: false };

    const connection: Connection = new Connection(target.host, dialled, tls, () =>
      this.#connections.delete(connection),
    );
    this.#connections.add(connection);
    const failure = await connection.handshake(connectTimeoutMs);
    if (!failure) return (this.#current = connection);
    connection.close();
    this.#avoidUntil = Date.now() + AVOID_FOR_MS;
    return failure;
  }
}

/** Stops waiting, but leaves the work running for the other calls that share it. */
function untilAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = () => reject(abortedError(signal));
    signal?.addEventListener('abort', abort);
    void work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
