import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text as readText } from 'node:stream/consumers';
import type { Clock } from '../clock.js';
import type { HostWorld } from '../hosts.js';
import type { Traffic } from '../traffic.js';
import { dispatch } from './dispatch.js';
import { publicEdge } from './edge.js';
import { impliedActions, liveResources, type AwsAction, type AwsResource, type AwsResourceKind } from './inspection.js';
import { terminateNow } from './instances.js';
import { DEFAULT_QUOTAS, type AwsQuotas, type AwsRestrictions } from './limits.js';
import { checkTerminable, setProtection } from './protection.js';
import { AwsError, EC2, ELB, Query, isRead } from './query.js';
import { Region, type Account } from './region.js';
import { failure, faultReply, internalError, send, success, throttled, type Reply } from './replies.js';
import { removeTags } from './tags.js';
import { column } from './xml.js';

export interface AwsProxyOptions {
  readonly motoUrl: string;
  readonly world: HostWorld;
  readonly clock: Clock;
  readonly traffic: Traffic;
  /** How long a new resource stays unseen, in simulated seconds. Default: 2. */
  readonly lagSeconds?: number;
  /** Default: 50 addresses, 25 VPCs and 25 gateways a region, and 60 rules a group. */
  readonly quotas?: Partial<AwsQuotas>;
}

export interface AwsProxy {
  readonly url: string;
  /** May be changed at any time. */
  readonly quotas: AwsQuotas;
  /** May be changed at any time. */
  readonly restrictions: AwsRestrictions;
  /** Every request so far, refused ones included. */
  readonly actions: readonly AwsAction[];
  /** What exists in the regions called so far, leaving out terminated instances and what AWS makes by itself. */
  resources(kind?: AwsResourceKind): Promise<AwsResource[]>;
  /** Terminates an instance, by id or Name tag, as a user would in the console. Ends when it is gone. */
  terminate(instance: string): Promise<void>;
  /** Turns termination or deletion protection on or off, by id or Name tag. */
  setProtection(kind: 'instance' | 'load-balancer', idOrName: string, isProtected?: boolean): Promise<void>;
  /** Takes off every tag but Name, by id or Name tag. */
  removeTags(kind: AwsResourceKind, idOrName: string): Promise<void>;
  close(): Promise<void>;
}

const FORM = 'application/x-www-form-urlencoded';

/** A proxy for moto that adds what AWS does and moto does not. Services other than EC2 and ELB pass through. */
export async function startAwsProxy(options: AwsProxyOptions): Promise<AwsProxy> {
  const { motoUrl, world, clock, traffic, lagSeconds = 2 } = options;
  const quotas = { ...DEFAULT_QUOTAS, ...options.quotas };
  const restrictions = { verificationSeconds: 0, noBalancers: false };
  const account: Account = { motoUrl, world, clock, lagSeconds, quotas, restrictions };
  const regions = new Map<string, Region>();
  const actions: AwsAction[] = [];

  function regionNamed(name: string): Region {
    let region = regions.get(name);
    if (!region) {
      regions.set(name, (region = new Region(name, account)));
      world.addEdge(publicEdge(region));
    }
    return region;
  }

  async function byHand(kind: AwsResourceKind, key: string, edit: (region: Region, found: AwsResource) => unknown) {
    for (const region of regions.values()) {
      const all = await region.enqueue(() => liveResources(region, kind));
      const found = all.find(({ id, tags }) => id === key || tags.Name === key);
      if (!found) continue;
      await region.enqueue(() => Promise.resolve(edit(region, found)));
      return;
    }
    throw new Error(`The sandbox has no ${kind} "${key}".`);
  }

  async function handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const body = await readText(request);
    const [, region, service = EC2] =
      /Credential=\w+\/\d+\/([\w-]+)\/(\w+)\//.exec(request.headers.authorization ?? '') ?? [];
    const query = new Query(
      service,
      new URLSearchParams(request.headers['content-type']?.startsWith(FORM) ? body : ''),
    );
    if (!region) {
      send(response, failure(query, new AwsError('AuthFailure', 'The request is not signed.', 401)));
      return;
    }

    const operation = query.action || String(request.headers['x-amz-target']).replace(/.*\./, '');
    actions.push({ region, action: `${service}:${operation}`, alsoNeeds: impliedActions(query) });
    const target = targetOf(query, regions.get(region));
    const fault = traffic.admit({ service: 'aws', operation, write: !isRead(operation), ...(target && { target }) });
    if (fault === 'hang') return;
    if (fault === 'reset') return void request.socket.resetAndDestroy();
    const failsLater = fault === 'failed-action' && operation === 'RunInstances';
    if (fault && fault !== 'lost-reply' && !failsLater) {
      send(response, faultReply(query, fault));
      return;
    }

    const isSimulated = service === EC2 || service === ELB;
    const reply = await (
      isSimulated ? answer(query, regionNamed(region), failsLater) : forward(motoUrl, request, body)
    ).catch((error: unknown) =>
      error instanceof AwsError ? failure(query, error) : internalError(query, `The sandbox failed: ${String(error)}`),
    );
    if (fault === 'lost-reply') request.socket.resetAndDestroy();
    else send(response, reply);
  }

  // An idle connection that the server closes can race with the client's next request.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    handle(request, response).catch(() => response.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    quotas,
    restrictions,
    actions,
    async resources(kind) {
      const lists = [...regions.values()].map((region) => region.enqueue(() => liveResources(region, kind)));
      return (await Promise.all(lists)).flat();
    },
    async terminate(idOrName) {
      for (const region of regions.values()) {
        const live = [...region.instances.values()].filter(({ state }) => state !== 'terminated');
        const instance = live.find(({ id, name }) => id === idOrName || name === idOrName);
        if (!instance) continue;
        return region.enqueue(async () => {
          await checkTerminable(region, instance.id);
          await terminateNow(region, instance);
          region.changed();
        });
      }
      throw new Error(`The sandbox has no instance "${idOrName}".`);
    },
    setProtection: (kind, idOrName, isProtected = true) =>
      byHand(kind, idOrName, (region, { id }) => setProtection(region, id, isProtected)),
    removeTags: (kind, idOrName) =>
      byHand(kind, idOrName, (region, { id, tags }) => {
        const keys = Object.keys(tags).filter((key) => key !== 'Name');
        return keys.length > 0 ? removeTags(region, id, keys) : undefined;
      }),
    async close() {
      server.close().closeAllConnections();
      await Promise.all([...regions.values()].map((region) => region.close()));
    },
  };
}

async function answer(query: Query, region: Region, launchFails: boolean): Promise<Reply> {
  if (!region.throttle.admits(query)) return throttled(query);
  return region.enqueue(async () => {
    const result = await dispatch(query, region);
    const launched = launchFails
      ? region.instances.get(column(result, 'instancesSet', 'instanceId').join())
      : undefined;
    if (launched?.state === 'pending') launched.failedToLaunch = true;
    return success(query, result);
  });
}

async function forward(motoUrl: string, request: IncomingMessage, body: string): Promise<Reply> {
  const headers = Object.entries(request.headers)
    .filter(([name]) => /^(authorization|content-type|x-amz-target)$/.test(name))
    .map(([name, value]): [string, string] => [name, String(value)]);
  const response = await fetch(motoUrl, { method: 'POST', headers, body });
  return { status: response.status, type: response.headers.get('content-type') ?? '', body: await response.text() };
}

/** The name that a call gives its resource or knows it by, or else the first id in it. */
function targetOf(query: Query, region: Region | undefined): string | undefined {
  const tags = query.structures('TagSpecification').flatMap((each) => each.structures('Tag'));
  const name = tags.find((tag) => tag.get('Key') === 'Name')?.get('Value') ?? query.params.get('Name');
  const id = [...query.params].find(([key]) => /^\w+(Id|Arn)(\.1)?$/.test(key))?.[1];
  return name ?? region?.instances.get(id ?? '')?.name ?? id;
}
