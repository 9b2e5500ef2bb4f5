import type { IncomingMessage, ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { TLSSocket } from 'node:tls';
import type { Traffic } from '../traffic.js';
import { ApiError, conflict } from './model.js';
import { ApiRequest, type Answer } from './routes.js';

const MAX_BODY_BYTES = 3 * 1024 * 1024;

/** Authenticates a request, passes it through the traffic log with its faults, and writes the answer. */
export async function serve(
  request: IncomingMessage,
  response: ServerResponse,
  { traffic, answer }: { traffic: Traffic; answer: (request: ApiRequest) => Answer },
): Promise<void> {
  let fault: ReturnType<Traffic['admit']>;
  let result: Answer;
  try {
    const body = await text(request);
    authorize(request);
    if (Buffer.byteLength(body) > MAX_BODY_BYTES)
      throw new ApiError(413, 'RequestEntityTooLarge', 'the limit is 3 MiB');
    const parsed = new ApiRequest(request, body);
    const { call } = parsed;
    fault = traffic.admit(call);
    if (fault === 'hang') return;
    if (fault === 'reset') return void request.socket.destroy();
    if (fault === 'throttle') throw new ApiError(429, 'TooManyRequests', 'too many requests; try again later');
    if (fault === 'conflict' && call.write) throw conflict(call.target ?? call.operation);
    if (fault === 'html') result = { status: 502, body: '<html><body><h1>502 Bad Gateway</h1></body></html>' };
    else if (fault && fault !== 'lost-reply') throw new ApiError(500, 'InternalError', 'etcdserver: request timed out');
    else result = answer(parsed);
  } catch (error) {
    const { code, reason, message, details } =
      error instanceof ApiError ? error : new ApiError(400, 'BadRequest', `unreadable request: ${String(error)}`);
    const status = { apiVersion: 'v1', kind: 'Status', metadata: {}, status: 'Failure' };
    result = { status: code, body: { ...status, message, reason, details, code } };
  }
  if (fault === 'lost-reply') return void request.socket.destroy();
  const { status, body } = result;
  const type = fault === 'html' ? 'text/html' : typeof body === 'string' ? 'text/plain' : 'application/json';
  response.writeHead(status, { 'content-type': type }).end(typeof body === 'string' ? body : JSON.stringify(body));
}

// Talos turns anonymous access off. No RBAC rules are evaluated, so only administrators get in.
const administrators = new WeakSet<object>();

function authorize({ socket }: IncomingMessage): void {
  if (administrators.has(socket)) return;
  const certificate = socket instanceof TLSSocket && socket.authorized ? socket.getPeerX509Certificate() : undefined;
  if (!certificate) throw new ApiError(401, 'Unauthorized', 'Unauthorized');
  if (!certificate.subject.split(/\n| \+ /).includes('O=system:masters')) {
    throw new ApiError(403, 'Forbidden', 'forbidden: the user is not in the group system:masters');
  }
  administrators.add(socket);
}
