// Pure: settles what the spec leaves open, and finds what Hetzner would refuse, before anything is written.
import { abridge, serverOperation, throwProblems } from '@taloskit/core';
import type { Problem, ServerOperation } from '@taloskit/core';
import { holds } from './balancer-drift.js';
import { imageFor, inStock, isInStock, isRetired, type Catalog } from './catalog.js';
import { isNode, type DesiredServer } from './desired.js';
import { isRetiring, missingSubnets } from './drift.js';
import { serversOf, type State, type ZoneState } from './live.js';
import { SERVERS_PER_NETWORK } from './options.js';
import type { BalancerType, Image, LiveServer, ServerType } from './wire.js';

/** What a server will be made from. Nodes have no image here unless the spec names one. */
export interface Order {
  readonly desired: DesiredServer;
  readonly type: ServerType;
  readonly image?: Image;
}

export interface Choices {
  readonly operations: readonly ServerOperation[];
  /** By server name: those that are missing, and those that will be replaced. */
  readonly orders: ReadonlyMap<string, Order>;
  /** By zone name. */
  readonly balancerTypes: ReadonlyMap<string, BalancerType>;
}

/** False for a cluster that only needs mending, which is then planned from an empty catalogue. */
export function needsCatalog({ zones }: State): boolean {
  return zones.some(
    (zone) =>
      missingSubnets(zone.desired.network, zone.network).length > 0 ||
      (zone.desired.balancer && !keptBalancerType(zone)) ||
      zone.servers.some(
        ({ desired, live }) => !live || isRetiring(live) || changesType(desired, live) || misfit(zone, desired, live),
      ),
  );
}

export function choose(state: State, catalog: Catalog | undefined): Choices {
  const servers = serversOf(state);
  const problems: Problem[] = [];
  const operations: ServerOperation[] = [];
  const orders = new Map<string, Order>();
  const balancerTypes = new Map<string, BalancerType>();
  const offer = catalog ?? { locations: [], serverTypes: [], balancerTypes: [], images: [] };

  for (const zone of state.zones) {
    const { name, location } = zone.desired;
    const report = (path: string, message: string) => void problems.push({ path: `${name}.${path}`, message });
    const known = offer.locations.map((it) => it.name);
    if (catalog && !known.includes(location)) {
      report('location', `is "${location}", which Hetzner does not have; use one of ${known.join(', ')}`);
      continue;
    }
    for (const { desired, live } of zone.servers) {
      const server = live && servers.get(live.id);
      if (live) servers.delete(live.id);
      const replaceBecause = live && (misfit(zone, desired, live) ?? unresizable(desired, live, offer));
      const operation = server && serverOperation(server, { type: desired.type, replaceBecause });
      if (operation) operations.push(operation);
      if (live && !operation) continue;
      const order = orderFor(desired, offer, { needsImage: operation?.action !== 'resize', report });
      if (order && operation?.action !== 'resize') orders.set(desired.name, order);
    }
    const type = balancerType(zone, offer, report);
    if (type) balancerTypes.set(name, type);
    checkRoom(zone, report);
  }
  throwProblems('The Hetzner set-up', problems);

  const surplus = [...servers.values()].filter(({ role }) => isNode(role));
  operations.push(...surplus.flatMap((server) => serverOperation(server, undefined) ?? []));
  return { operations, orders, balancerTypes };
}

type Report = (path: string, message: string) => void;

function changesType({ type }: DesiredServer, live: LiveServer): boolean {
  return type !== undefined && type !== live.server_type.name;
}

/** Why a server cannot stay, whatever its type. A node's image is no reason: Talos upgrades in place. */
function misfit({ network, routerAddress }: ZoneState, desired: DesiredServer, live: LiveServer): string | undefined {
  if (desired.role === 'test-client') return undefined;
  const address = live.private_net.find((it) => it.network === network?.id)?.ip ?? desired.address;
  if (address !== desired.address) return `it is at ${address}, not ${desired.address}`;
  if (desired.role !== 'router') return undefined;
  const { image, public_net, status } = live;
  const canTakeAddress = !public_net.ipv4 && status === 'off';
  if (!canTakeAddress && (!routerAddress || public_net.ipv4?.ip !== routerAddress.ip)) {
    return 'it does not hold its reserved address';
  }
  const changesImage = desired.image && image && ![image.name, String(image.id)].includes(desired.image);
  return changesImage ? `${image.name ?? image.id} to ${desired.image}` : undefined;
}

function unresizable(desired: DesiredServer, live: LiveServer, { serverTypes }: Catalog): string | undefined {
  const [from, to] = [live.server_type, serverTypes.find(({ name }) => name === desired.type)];
  if (!to || to.name === from.name) return undefined;
  const move = `${from.name} to ${to.name}`;
  if (to.architecture !== from.architecture) return `${move} changes the architecture`;
  if (to.storage_type !== from.storage_type) return `${move} changes the kind of storage`;
  return to.disk < live.primary_disk_size ? `${move} needs a smaller disk` : undefined;
}

function orderFor(
  desired: DesiredServer,
  catalog: Catalog,
  { needsImage, report }: { needsImage: boolean; report: Report },
): Order | undefined {
  const { location, role, image: wanted } = desired;
  const subject = role === 'test-client' ? 'testClient' : isNode(role) ? 'pool' : role;
  const stock = inStock(catalog, location);
  const type =
    desired.type === undefined
      ? (stock.find((it) => imageFor(catalog, it, wanted)) ?? stock[0])
      : stock.find(({ name }) => name === desired.type);
  if (!type) {
    report(subject, shortage(desired, catalog));
    return undefined;
  }
  if (!needsImage || (isNode(role) && wanted === undefined)) return { desired, type };
  const image = imageFor(catalog, type, wanted);
  if (image) return { desired, type, image };
  const needs = `${type.name} (${type.architecture}, ${type.disk} GB disk)`;
  const message = `is ${wanted ?? 'Debian'}, but this project has no such image that boots ${needs}; choose another`;
  report(isNode(role) ? 'image' : `${subject}.image`, message);
  return undefined;
}

function shortage({ type: name, location }: DesiredServer, catalog: Catalog): string {
  const stock = inStock(catalog, location).map((it) => it.name);
  const remedy = stock.length > 0 ? `in stock there: ${abridge(stock, 20).join(', ')}` : 'try later or elsewhere';
  if (name === undefined) return `needs a server, but ${location} has none in stock; ${remedy}`;
  const type = catalog.serverTypes.find((it) => it.name === name);
  const local = type?.locations.find((it) => it.name === location);
  const why = !local ? 'not offered' : isRetired(local) ? 'retired' : 'out of stock';
  const elsewhere = catalog.locations.filter((it) => type && isInStock(type, it.name)).map((it) => it.name);
  const alternative = elsewhere.length > 0 ? ` (${elsewhere.join(', ')} still have it)` : '';
  return `uses the type ${name}, which is ${why} in ${location}${alternative}; ${remedy}`;
}

/** A default type only ever grows. */
function keptBalancerType({ desired: { balancer: desired }, balancer: live }: ZoneState): BalancerType | undefined {
  const type = live?.load_balancer_type;
  return desired && type && (desired.type ?? type.name) === type.name && holds(type, desired, live) ? type : undefined;
}

function balancerType(zone: ZoneState, catalog: Catalog, report: Report): BalancerType | undefined {
  const desired = zone.desired.balancer;
  if (!desired) return undefined;
  const fitting = catalog.balancerTypes
    .filter((type) => !isRetired(type) && holds(type, desired, zone.balancer))
    .sort((a, b) => a.max_targets - b.max_targets);
  const type = keptBalancerType(zone) ?? fitting.find(({ name }) => name === (desired.type ?? name));
  if (type) return type;
  const load = `${desired.services.length} services and ${desired.targetCount} targets`;
  const names = fitting.map(({ name }) => name).join(' or ');
  if (names) report('loadBalancer.type', `is ${desired.type ?? ''}; for its ${load}, use ${names}`);
  else report('loadBalancer', `has ${load}, more than any type holds; use fewer`);
  return undefined;
}

/** New servers are added before old ones go, so both must fit. */
function checkRoom({ network, servers }: ZoneState, report: Report): void {
  const members = new Set(network?.servers);
  const joining = servers.filter(({ live }) => !live || !members.has(live.id)).length;
  if (joining === 0 || members.size + joining <= SERVERS_PER_NETWORK) return;
  const limit = `a Hetzner network holds ${SERVERS_PER_NETWORK}; remove servers in one apply and add in the next`;
  report('workers', `add ${joining} servers to the ${members.size} in the zone's network, but ${limit}`);
}
