import { createServer, type Socket } from 'node:net';
import { LOOPBACK, listen, sendJson, serveHttp, type Listener } from './serve.js';

export interface Address {
  readonly host: string;
  readonly port: number;
}

export interface DialService {
  readonly url: string;
  readonly dial: (target: Address) => Promise<Address>;
  close(): Promise<void>;
}

/** Gives each simulated address a lasting loopback listener. Every connection to it is routed anew. */
export async function startDialService(connect: (target: Address, socket: Socket) => void): Promise<DialService> {
  const listeners = new Map<string, Promise<Listener>>();
  let closed = false;

  async function dial({ host, port }: Address): Promise<Address> {
    if (closed) throw new Error('The sandbox is closed.');
    const key = `${host}:${port}`;
    const listener =
      listeners.get(key) ?? listen(createServer({ noDelay: true }, (socket) => connect({ host, port }, socket)));
    listeners.set(key, listener);
    return { host: LOOPBACK, port: (await listener).port };
  }

  const service = await serveHttp(async ({ url, response }) => {
    const host = url.searchParams.get('host');
    const port = Number(url.searchParams.get('port'));
    if (host && Number.isInteger(port) && port > 0 && port < 65536) sendJson(response, 200, await dial({ host, port }));
    else sendJson(response, 400, { error: 'Give a host and a port.' });
  });

  return {
    url: `${service.url}/dial`,
    dial,
    async close() {
      closed = true;
      await Promise.all([service.close(), ...[...listeners.values()].map(async (each) => (await each).close())]);
    },
  };
}
