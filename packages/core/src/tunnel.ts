import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { isIP, type Socket } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { connectionError } from './connection-errors.js';
import { formatHostPort, type HostPort } from './dial.js';
import { TaloskitError, systemCode } from './errors.js';
import type { ProxyServer } from './proxy.js';
import { anySignal } from './waiting.js';

const TUNNEL_TIMEOUT_MS = 30_000;

/** Turns a connection to the proxy into one to the target. Under TLS, the proxy learns only the target's address. */
export async function openTunnel(
  socket: Socket,
  { proxy, target, signal }: { proxy: ProxyServer; target: HostPort; signal?: AbortSignal },
): Promise<Socket> {
  const { host, speaksTls, login, variable } = proxy;
  const [subject, path] = [`The proxy at ${formatHostPort(proxy)}`, formatHostPort(target)];
  const link = speaksTls ? connectTls({ socket, host, servername: isIP(host) ? '' : host }) : socket;
  const authorization = login && { 'proxy-authorization': `Basic ${Buffer.from(login.reveal()).toString('base64')}` };
  const request = process.getBuiltinModule('node:http').request({
    method: 'CONNECT',
    path,
    headers: { host: path, ...authorization },
    createConnection: () => link,
    signal: anySignal(signal, AbortSignal.timeout(TUNNEL_TIMEOUT_MS)),
  });
  const hint = `Check ${variable} and the proxy's rules, or add ${target.host} to NO_PROXY.`;
  const answer = await once(request.end(), 'connect').catch((error: unknown) => {
    const message = `${subject} gave no connection to ${path} (${systemCode(error) ?? 'no answer'}).`;
    throw connectionError(subject, error) ?? new TaloskitError(message, { code: 'unreachable', transient: true, hint });
  });
  const [{ statusCode: status = 0 }, , early] = answer as [IncomingMessage, Socket, Buffer];
  if (status >= 200 && status < 300) {
    link.unshift(early);
    return link;
  }
  link.destroy();
  const transient = status >= 500 || status === 408 || status === 429;
  throw new TaloskitError(`${subject} gave no connection to ${path} (HTTP ${status}).`, {
    code: transient ? 'unreachable' : 'refused',
    transient,
    hint: status === 407 ? `Give ${variable} a valid login, as http://USER:PASSWORD@HOST:PORT.` : hint,
  });
}
