// The discovery service's API, without TLS. It stands in for whichever endpoint a config names.
import type { Socket } from 'node:net';
import { Server, ServerCredentials, status, type ConnectionInjector, type handleUnaryCall } from '@grpc/grpc-js';
import { discoveryProto } from '@taloskit/talos-client';
import type { Clock } from '../../clock.js';
import type { Traffic } from '../../traffic.js';
import { rosterKey, seal } from './announcement.js';
import type { Discovery } from './rosters.js';

const [REQUESTS_PER_SECOND, BURST] = [15, 60];
const LONGEST_ID = 256;

interface Surroundings {
  readonly clock: Clock;
  readonly traffic: Traffic;
  readonly discovery: Discovery;
}

interface Request {
  readonly clusterId: string;
  readonly affiliateId?: string;
}

/** Gives a function that takes a connection to the service at "HOST:PORT". */
export function discoveryServices(surroundings: Surroundings): (service: string, socket: Socket) => void {
  const injectors = new Map<string, ConnectionInjector>();
  return (service, socket) => {
    const injector = injectors.get(service) ?? start(service, surroundings);
    injectors.set(service, injector);
    injector.injectConnection(socket);
  };
}

function start(service: string, { clock, traffic, discovery }: Surroundings): ConnectionInjector {
  const waitForTurn = rateLimiter(clock);
  const handler =
    <R extends Request, Reply>(operation: string, answer: (roster: string, request: R) => Reply) =>
    (...[call, reply]: Parameters<handleUnaryCall<R, Reply>>) => {
      const { request } = call;
      const write = request.affiliateId !== undefined;
      const fault = traffic.admit({ service: 'discovery', operation, target: service, write });
      const carryOut = () => answer(rosterKey(service, request.clusterId), request);
      const ids = [request.clusterId, request.affiliateId].filter((id) => id !== undefined);
      if (fault === 'hang') return;
      if (fault === 'lost-reply') carryOut();
      if (fault) {
        const code = fault === 'throttle' ? status.RESOURCE_EXHAUSTED : status.UNAVAILABLE;
        reply({ code, details: `simulated ${fault}` });
      } else if (ids.some(({ length }) => length === 0 || length > LONGEST_ID)) {
        reply({ code: status.INVALID_ARGUMENT, details: 'an id is empty or too long' });
      } else {
        waitForTurn(() => reply(null, carryOut()));
      }
    };

  const server = new Server({ 'grpc.enable_channelz': 0 });
  server.addService(discoveryProto.ClusterService, {
    hello: handler('Hello', () => ({})),
    list: handler('List', (roster) => ({
      affiliates: discovery.list(roster).map((entry) => ({ id: entry.id, data: seal(entry) })),
    })),
    affiliateDelete: handler('AffiliateDelete', (roster, { affiliateId }: discoveryProto.AffiliateDeleteRequest) => {
      discovery.delete(roster, affiliateId);
      return {};
    }),
  });
  return server.createConnectionInjector(ServerCredentials.createInsecure());
}

/** Requests beyond the allowance are delayed, not refused. */
function rateLimiter(clock: Clock): (serve: () => void) => void {
  let paidUntil = -Infinity;
  return (serve) => {
    paidUntil = Math.max(paidUntil, clock.now() - BURST / REQUESTS_PER_SECOND) + 1 / REQUESTS_PER_SECOND;
    const delay = paidUntil - clock.now();
    if (delay > 0) clock.after(delay, serve);
    else serve();
  };
}
