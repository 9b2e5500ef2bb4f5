import type { Socket } from 'node:net';
import { ChannelCredentials, Client, type ChannelOptions } from '@grpc/grpc-js';
import { formatHostPort, openTunnel, proxyFor, type HostPort, type ProxyServer } from '@taloskit/core';

/**
 * The sockets under one gRPC client, direct or through the environment's proxy.
 * grpc-js never closes one whose peer has gone silent, and that would keep the process alive. Its own proxy support
 * ignores HTTPS_PROXY in capitals, applies even to loopback, and drops the reason of a refusal.
 */
export class Route extends ChannelCredentials {
  /** Why the last tunnel or TLS handshake failed. grpc-js passes on only its text. */
  fault: unknown;
  readonly #credentials: ChannelCredentials;
  readonly #target: HostPort;
  readonly #proxy: ProxyServer | undefined;
  readonly #sockets: Socket[] = [];
  #isClosed = false;

  constructor(target: HostPort, credentials: ChannelCredentials) {
    super();
    this.#target = target;
    this.#credentials = credentials;
    this.#proxy = proxyFor(target);
  }

  client(options: ChannelOptions): Client {
    const own = { 'grpc.enable_http_proxy': 0, 'grpc.default_authority': formatHostPort(this.#target) };
    return new Client(`dns:${formatHostPort(this.#proxy ?? this.#target)}`, this, { ...own, ...options });
  }

  close(): void {
    this.#isClosed = true;
    for (const socket of this.#sockets) socket.destroy();
  }

  override _isSecure(): boolean {
    return this.#credentials._isSecure();
  }

  override _equals(other: ChannelCredentials): boolean {
    return other === this;
  }

  override _createSecureConnector(...parameters: Parameters<ChannelCredentials['_createSecureConnector']>) {
    const connector = this.#credentials._createSecureConnector(...parameters);
    const connect = connector.connect.bind(connector);
    connector.connect = (socket) => {
      if (this.#isClosed) socket.destroy();
      else this.#sockets.push(socket);
      const [proxy, target] = [this.#proxy, this.#target];
      return (proxy ? openTunnel(socket, { proxy, target }).then(connect) : connect(socket)).catch((error: unknown) => {
        this.fault = error;
        throw error;
      });
    };
    return connector;
  }
}
