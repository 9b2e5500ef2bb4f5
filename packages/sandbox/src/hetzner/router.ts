import type { Outcome } from './actions.js';
import { refuse } from './errors.js';
import type { Resource } from './model.js';
import type { Project } from './project.js';
import { balancerRoutes } from './routes/balancers.js';
import { catalogueRoutes } from './routes/catalogue.js';
import { actionListRoutes, protectionRoutes, type Routes } from './routes/collection.js';
import { dnsRoutes } from './routes/dns.js';
import { firewallRoutes } from './routes/firewalls.js';
import { imageRoutes } from './routes/images.js';
import { networkRoutes } from './routes/networks.js';
import { placementGroupRoutes } from './routes/placement-groups.js';
import { primaryIpRoutes } from './routes/primary-ips.js';
import { reverseDnsRoutes } from './routes/reverse-dns.js';
import { serverActionRoutes } from './routes/server-actions.js';
import { serverRoutes } from './routes/servers.js';
import { sshKeyRoutes } from './routes/ssh-keys.js';
import { volumeRoutes } from './routes/volumes.js';
import type { Table } from './table.js';

export interface Answer {
  readonly status: number;
  readonly body: object | undefined;
}

export interface Routed {
  readonly operation: string;
  /** The name of the resource in the path. */
  readonly target: string | undefined;
  /** Whether the answer holds an action, which could fail. */
  readonly startsAction: boolean;
  run(body: unknown, outcome: Outcome): Answer;
}

const STARTS_ACTION = /^POST .*\/actions\/|^(POST|DELETE) \/(servers|load_balancers|zones)|^POST \/volumes/;

const ANSWERS_200 = /^(GET|PUT) |^DELETE \/servers\/|\/update_records$/;

export class Router {
  readonly #project: Project;
  readonly #tables: Table<Resource>[];
  readonly #routes: Map<string, Routes[string]>;

  constructor(project: Project) {
    const { servers, networks, balancers, primaryIps, images, volumes, zones, firewalls } = project;
    const protectable: Table<Resource>[] = [servers, networks, balancers, primaryIps, images, volumes, zones];
    const kinds = [catalogueRoutes, serverRoutes, serverActionRoutes, networkRoutes, balancerRoutes, firewallRoutes];
    kinds.push(
      primaryIpRoutes,
      placementGroupRoutes,
      sshKeyRoutes,
      imageRoutes,
      volumeRoutes,
      dnsRoutes,
      reverseDnsRoutes,
    );
    const routes = [
      ...kinds.map((kind) => kind(project)),
      ...protectable.map((table) => protectionRoutes(project, table)),
      ...[...protectable, firewalls].map((table) => actionListRoutes<Resource>(project, table)),
    ];
    this.#project = project;
    this.#tables = [...protectable, firewalls, project.placementGroups, project.sshKeys];
    this.#routes = new Map(routes.flatMap((each) => Object.entries(each)));
  }

  operations(): string[] {
    return [...this.#routes.keys()];
  }

  /** The path is the part after "/v1". */
  route(method: string, path: string, query: URLSearchParams): Routed {
    const parts = path.split('/').slice(1);
    const idAt = parts[1] === 'actions' ? 2 : 1;
    const holes = new Map([[idAt, '{id}']]);
    if (parts[2] === 'rrsets') holes.set(3, '{name}').set(4, '{type}');
    const template = parts.map((part, i) => `/${holes.get(i) ?? part}`).join('');
    const operation = `${method} ${template}`;
    const id = parts[idAt] ?? '';
    const table = idAt === 1 ? this.#tables.find(({ kind }) => `${kind}s` === parts[0]) : undefined;
    return {
      operation,
      target: table?.find(Number(id))?.name || id || undefined,
      startsAction: STARTS_ACTION.test(operation),
      run: (body, outcome) => {
        const handle = this.#routes.get(operation) ?? this.#refuse(template);
        const recordSet = parts.slice(3, 5).map(decodeURIComponent).join('/');
        const answer = this.#project.actions.during(outcome, () => handle({ id, recordSet, query, body }));
        return { status: answer ? (ANSWERS_200.test(operation) ? 200 : 201) : 204, body: answer };
      },
    };
  }

  #refuse(template: string): never {
    const exists = this.operations().some((operation) => operation.endsWith(` ${template}`));
    refuse(exists ? 'method_not_allowed' : 'not_found', exists ? 'method not allowed' : 'path not found');
  }
}
