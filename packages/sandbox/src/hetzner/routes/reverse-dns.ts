import * as z from 'zod';
import { isWithin } from '../addresses.js';
import { invalid, parse } from '../errors.js';
import { isHostName } from '../labels.js';
import type { Resource } from '../model.js';
import type { Project } from '../project.js';
import type { Table } from '../table.js';
import type { Routes } from './collection.js';

const change = z.object({ ip: z.string(), dns_ptr: z.string().refine(isHostName).nullable() });

export function reverseDnsRoutes(project: Project): Routes {
  const { servers, balancers, primaryIps, reverseNames, actions } = project;

  function routes<T extends Resource>(table: Table<T>, owned: (on: T) => ({ ip: string } | undefined)[]): Routes {
    return {
      [`POST /${table.kind}s/{id}/actions/change_dns_ptr`]({ id, body }) {
        const on = table.get(id);
        const { ip, dns_ptr } = parse(change, body);
        if (!owned(on).some((it) => it && isWithin(ip, it.ip))) invalid('ip', `is not an address of the ${on.kind}`);
        const finish = () => (dns_ptr === null ? reverseNames.delete(ip) : reverseNames.set(ip, dns_ptr));
        return { action: actions.start({ command: 'change_dns_ptr', seconds: 1, on, finish }) };
      },
    };
  }

  return {
    ...routes(servers, ({ addresses }) => [addresses.ipv4, addresses.ipv6]),
    ...routes(balancers, ({ addresses }) => [addresses.ipv4, addresses.ipv6]),
    ...routes(primaryIps, (address) => [address]),
  };
}
