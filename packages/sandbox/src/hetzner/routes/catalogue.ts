import { BALANCER_TYPES, LOCATIONS, PRICING, SERVER_TYPES } from '../catalogue.js';
import { invalid, refuse } from '../errors.js';
import type { Project } from '../project.js';
import { serverTypeView } from '../views.js';
import { getAction, paged, select, type Routes } from './collection.js';

function listing<T extends { id: number; name: string }>(kind: string, all: T[], view: (item: T) => object): Routes {
  return {
    [`GET /${kind}s`]: ({ query }) => paged(`${kind}s`, select(all, query, ['name']), query, view),
    [`GET /${kind}s/{id}`]: ({ id }) => ({
      [kind]: view(all.find((item) => String(item.id) === id) ?? refuse('not_found', `${kind} not found`)),
    }),
  };
}

const gone = (what: string) => refuse('deprecated_api_endpoint', `${what} is no longer available`);

export function catalogueRoutes(project: Project): Routes {
  return {
    ...listing('location', LOCATIONS, (location) => location),
    ...listing('server_type', SERVER_TYPES, (type) => serverTypeView(type, project)),
    ...listing('load_balancer_type', BALANCER_TYPES, (type) => type),
    'GET /pricing': () => ({ pricing: PRICING }),
    'GET /datacenters': () => gone('the datacenters endpoint'),
    'GET /datacenters/{id}': () => gone('the datacenters endpoint'),
    'GET /actions/{id}': ({ id }) => getAction(project, id),
    'GET /actions'({ query }) {
      const ids = query.getAll('id');
      if (ids.length === 0) gone('listing all actions');
      if (!ids.every((id) => /^\d+$/.test(id))) invalid('id', 'must be an integer');
      // Hetzner's API reference gives no limit, so the sandbox assumes that of one page.
      if (ids.length > 50) invalid('id', 'holds more than 50 ids');
      return { actions: ids.flatMap((id) => project.actions.find(Number(id)) ?? []) };
    },
  };
}
