import * as z from 'zod';
import { serverSelection } from '../server-selection.js';
import { parse } from '../errors.js';
import type { Service, Target } from '../model.js';
import { idOrName, named } from './collection.js';

export const port = z.int().min(1).max(65535);

const healthCheck = z
  .strictObject({
    protocol: z.enum(['tcp', 'http']),
    port,
    interval: z.int().min(3).max(60),
    timeout: z.int().min(1).max(60),
    retries: z.int().min(1).max(5),
    http: z
      .strictObject({
        domain: z.string().max(128).nullable().default(null),
        path: z.string().min(1).max(256).default('/'),
        response: z.string().max(256).default(''),
        status_codes: z.array(z.string()).max(20).default(['2??', '3??']),
        tls: z.boolean().default(false),
      })
      .optional(),
  })
  .refine(({ protocol, http }) => protocol === 'http' || !http, 'has HTTP settings, but checks by TCP');

const ports = { listen_port: port, destination_port: port, proxyprotocol: z.boolean(), health_check: healthCheck };
const http = z.object({
  cookie_name: z.string().default('HCLBSTICKY'),
  cookie_lifetime: z.int().default(300),
  timeout_idle: z.int().default(50),
  sticky_sessions: z.boolean().default(false),
});
// HTTPS needs a certificate, and the sandbox has none.
const service = z.discriminatedUnion('protocol', [
  z.object({ protocol: z.literal('tcp'), ...ports }),
  z.object({ protocol: z.literal('http'), ...ports, http: http.prefault({}) }),
]);

/** An update may leave out any field, but no part of a health check. */
export function parseService(body: unknown, before?: Service): Service {
  return parse(service, { ...before, ...parse(z.looseObject({}), body) });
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
