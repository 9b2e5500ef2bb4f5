import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo, Server, Socket } from 'node:net';
import { text } from 'node:stream/consumers';
import type { Fault } from './traffic.js';

export const LOOPBACK = '127.0.0.1';

export interface Listener {
  readonly port: number;
  /** Also ends the connections that are open. */
  close(): Promise<void>;
}

export async function listen(server: Server): Promise<Listener> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket)).on('error', () => socket.destroy());
  });
  await once(server.listen({ host: LOOPBACK, port: 0, backlog: 4096 }), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}

export interface HttpCall {
  readonly method: string;
  readonly url: URL;
  readonly body: string;
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
}

export async function serveHttp(handle: (call: HttpCall) => void | Promise<void>): Promise<Listener & { url: string }> {
  // Idle connections stay open, or a busy client would meet resets that no test asked for.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    const { method = 'GET', url = '/' } = request;
    text(request)
      .then((body) => handle({ method, url: new URL(`http://${LOOPBACK}${url}`), body, request, response }))
      .catch((error: unknown) => {
        sendJson(response, 500, { error: { code: 'sandbox_error', message: String(error), details: null } });
      });
  });
  const listener = await listen(server);
  return { ...listener, url: `http://${LOOPBACK}:${listener.port}` };
}

export function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, body === undefined ? {} : { 'content-type': 'application/json' });
  response.end(JSON.stringify(body));
}

/** Carries out a fault of the network or a proxy, which looks alike on every service. False for any other. */
export function breakConnection(response: ServerResponse, fault: Fault | undefined): boolean {
  if (fault === 'reset') response.socket?.resetAndDestroy();
  if (fault === 'html') response.writeHead(502, { 'content-type': 'text/html' }).end('<h1>502 Bad Gateway</h1>');
  return fault === 'reset' || fault === 'html' || fault === 'hang';
}
