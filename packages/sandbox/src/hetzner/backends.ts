// Which servers a balancer sends connections to.
import { selects } from './server-selection.js';
import { attachments } from './memberships.js';
import type { Balancer, Health, Server, Service, Target } from './model.js';
import type { Project } from './project.js';

/** The address at which the balancer reaches the server for this target, if it can. */
export function backendAddress(balancer: Balancer, target: Target, server: Server): string | undefined {
  if (!selects(target, server) || server.location.network_zone !== balancer.location.network_zone) return undefined;
  if (!target.use_private_ip) return server.addresses.ipv4?.ip;
  const network = attachments(balancer)[0]?.network;
  return attachments(server).find((each) => each.network === network)?.ip;
}

export function isTargeted(balancer: Balancer, targets: readonly Target[], server: Server): boolean {
  return targets.some((target) => backendAddress(balancer, target, server));
}

/** Matches beyond the type's limit are left out, without any error. */
function updateBackend(balancer: Balancer, server: Server): void {
  const { backends, targets, type } = balancer;
  if (!isTargeted(balancer, targets, server)) backends.delete(server);
  else if (!backends.has(server) && backends.size < type.max_targets) backends.set(server, new Map());
}

export function resolveTargets(project: Project, balancer: Balancer): void {
  for (const server of balancer.backends.keys()) {
    if (!project.servers.find(server.id) || !isTargeted(balancer, balancer.targets, server)) {
      balancer.backends.delete(server);
    }
  }
  for (const server of project.servers.all()) updateBackend(balancer, server);
}

/** Call when a server appears, goes, or changes its labels or addresses. */
export function retarget(project: Project, server: Server): void {
  for (const balancer of project.balancers.all()) {
    if (balancer.backends.has(server)) resolveTargets(project, balancer);
    else if (project.servers.find(server.id)) updateBackend(balancer, server);
  }
}

export function healthyBackends({ backends }: Balancer, { listen_port }: Service): Server[] {
  return [...backends].filter(([, health]) => health.get(listen_port)?.status === 'healthy').map(([server]) => server);
}

/** A balancer is a proxy: its backends see its address, never the client's. */
export function sourceOf({ memberships, addresses }: Balancer): string {
  return [...memberships][0]?.ip ?? addresses.ipv4.ip;
}

export const KUBERNETES_PORT = 6443;
const GRPC_PORTS = [50000, 50001];

function passesHealthCheck(
  { host }: Server,
  { protocol, port, http }: Service['health_check'],
  source: string,
): boolean {
  if (!host?.listens(port, source)) return false;
  if (protocol === 'tcp') return true;
  if (port !== KUBERNETES_PORT) return !GRPC_PORTS.includes(port);
  // Talos turns anonymous requests off, so a working API server answers 401.
  return http?.tls === true && (http.status_codes ?? []).some((pattern) => /^[4?][0?][1?]$|^4?\*$/.test(pattern));
}

/** Checks the service's backends for as long as the service exists. */
export function watchHealth(project: Project, balancer: Balancer, service: Service): void {
  const { listen_port, health_check: check } = service;
  project.clock.after(check.interval, () => {
    if (!project.balancers.find(balancer.id) || !balancer.services.includes(service)) return;
    let changed = false;
    for (const [server, byPort] of balancer.backends) {
      const passed = passesHealthCheck(server, check, sourceOf(balancer));
      const health: Health = byPort.get(listen_port) ?? { status: 'unknown', passed, streak: 0 };
      byPort.set(listen_port, health);
      health.streak = health.passed === passed ? health.streak + 1 : 1;
      health.passed = passed;
      if (health.streak < check.retries) continue;
      changed ||= passed !== (health.status === 'healthy');
      health.status = passed ? 'healthy' : 'unhealthy';
    }
    if (changed) project.world.networkChanged();
    watchHealth(project, balancer, service);
  });
}
