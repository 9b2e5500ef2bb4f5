import * as z from 'zod';
import { serverSelection } from '../server-selection.js';
import { parse } from '../errors.js';
import type { Service, Target } from '../model.js';
import { idOrName, named } from './collection.js';

export const port = z.int().min(1).max(65535);

// The OpenAPI document calls most of these required, but Hetzner's own clients leave them out.
const httpCheck = z.strictObject({
  domain: z.string().max(128).nullable().default(null),
  path: z.string().min(1).max(256).default('/'),
  response: z.string().max(256).default(''),
  status_codes: z.array(z.string()).max(20).default(['2??', '3??']),
  tls: z.boolean().default(false),
});
const timing = {
  port: port.optional(),
  interval: z.int().min(3).max(60).default(15),
  timeout: z.int().min(1).max(60).default(10),
  retries: z.int().min(1).max(5).default(3),
};
const healthCheck = z.discriminatedUnion('protocol', [
  // The command line sends an empty `http` whatever the protocol.
  z.strictObject({
    protocol: z.literal('tcp'),
    ...timing,
    http: z
      .strictObject({})
      .transform(() => undefined)
      .optional(),
  }),
  z.strictObject({ protocol: z.literal('http'), ...timing, http: httpCheck.prefault({}) }),
]);

const http = z.object({
  cookie_name: z.string().default('HCLBSTICKY'),
  cookie_lifetime: z.int().default(300),
  timeout_idle: z.int().default(50),
  sticky_sessions: z.boolean().default(false),
});
const proxyprotocol = z.boolean().default(false);
// HTTPS needs a certificate, and the sandbox has none.
const service = z
  .discriminatedUnion('protocol', [
    z.object({
      protocol: z.literal('tcp'),
      listen_port: port,
      destination_port: port,
      proxyprotocol,
      health_check: healthCheck.prefault({ protocol: 'tcp' }),
    }),
    z.object({
      protocol: z.literal('http'),
      listen_port: port.default(80),
      destination_port: port.default(80),
      proxyprotocol,
      health_check: healthCheck.prefault({ protocol: 'http' }),
      http: http.prefault({}),
    }),
  ])
  .transform(({ health_check: check, ...given }): Service => {
    return { ...given, health_check: { ...check, port: check.port ?? given.destination_port } };
  });

export const parseService = (body: unknown): Service => parse(service, body);

const anything = z.looseObject({}).optional();
const serviceUpdate = z.looseObject({
  http: anything,
  health_check: z.looseObject({ protocol: z.string().optional(), http: anything }).default({}),
});

/** What an update leaves out stays as it is, at any depth. */
export function updatedService(before: Service, body: unknown): Service {
  const { http, health_check: given, ...rest } = parse(serviceUpdate, body);
  const check = { ...before.health_check, ...given };
  const kept = check.protocol === 'http' ? before.health_check.http : undefined;
  const health_check = { ...check, http: { ...kept, ...given.http } };
  return parseService({ ...before, ...rest, http: { ...before.http, ...http }, health_check });
}

export function parseTarget(body: unknown): Target {
  return { ...parse(serverSelection, body), ...parse(z.object({ use_private_ip: z.boolean().default(false) }), body) };
}

export const algorithm = z.object({ type: z.enum(['round_robin', 'least_connections']) });
export const typeChange = z.object({ load_balancer_type: idOrName });

export const creation = z.object({
  ...named,
  ...typeChange.shape,
  location: idOrName.optional(),
  network_zone: z.string().optional(),
  network: z.int().optional(),
  algorithm: algorithm.default({ type: 'round_robin' }),
  services: z.array(service).default([]),
  targets: z.array(z.unknown().transform(parseTarget)).default([]),
  public_interface: z.boolean().default(true),
  public_net: z.object({ ipv4: z.int().nullish(), ipv6: z.int().nullish() }).default({}),
});
