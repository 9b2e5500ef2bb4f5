import type { Listener } from '@aws-sdk/client-elastic-load-balancing-v2';
import type { BalancerSpec, ServiceSpec } from '@taloskit/cloud-kit';
import { TaloskitError, abridge } from '@taloskit/core';
import { creation, fixIf, idOf, refIn, sharedTags, type Recipe, type Site } from './recipe.js';
import { elb } from './requests.js';
import { balancerName, balancerPrefix, toPairs } from './resources.js';

/** AWS's defaults take over two minutes to notice a healthy target. */
const HEALTH_CHECK = {
  HealthCheckProtocol: 'TCP',
  HealthCheckPort: 'traffic-port',
  HealthCheckIntervalSeconds: 5,
  HealthCheckTimeoutSeconds: 3,
  HealthyThresholdCount: 2,
  UnhealthyThresholdCount: 2,
} as const;

/** The balancer and its target groups, if the site has one. */
export function balancerRecipes(site: Site): Recipe[] {
  if (!site.balancer) return [];
  return [...site.balancer.services.map((service) => targetGroup(site, service)), balancer(site, site.balancer)];
}

/** A group's port cannot change, so the name holds it. */
function groupOf(site: Site, { port, targetPort }: ServiceSpec) {
  return refIn(site, 'target group', targetPort === port ? `port-${port}` : `port-${port}-to-${targetPort}`);
}

function targetGroup(site: Site, service: ServiceSpec): Recipe<'target group'> {
  const { port, targetPort: Port } = service;
  const { name } = groupOf(site, service);
  const addresses = new Set(service.nodes.map(({ address }) => address));
  // With the client's address kept, the nodes' groups could not tell the balancer's traffic from a stranger's.
  const attributes = {
    'proxy_protocol_v2.enabled': String(service.proxyProtocol),
    'preserve_client_ip.enabled': 'false',
  };
  const input = {
    ...({ Protocol: 'TCP', Port, TargetType: 'ip', ...HEALTH_CHECK } as const),
    Name: balancerName(site.home.pool.cluster, name, port),
    Tags: toPairs(sharedTags(site, name, 'load-balancer')),
  };
  return {
    kind: 'target group',
    name,
    summary: `port ${Port} of ${addresses.size} ${addresses.size === 1 ? 'node' : 'nodes'}`,
    dependsOn: [refIn(site, 'subnet', 'nodes')],
    create: () =>
      creation(
        elb('CreateTargetGroup', { ...input, VpcId: idOf(site, refIn(site, 'network')) }),
        (made) => made.TargetGroups?.[0]?.TargetGroupArn,
      ),
    diff: ({ id: TargetGroupArn, details }) => {
      const targets = details.Targets.filter(({ TargetHealth }) => !TargetHealth?.State?.endsWith('draining')).map(
        ({ Target }) => ({ Id: Target?.Id ?? '', Port: Target?.Port ?? Port }),
      );
      const present = new Set(targets.filter((target) => target.Port === Port).map(({ Id }) => Id));
      const missing = [...addresses].filter((address) => !present.has(address)).map((Id) => ({ Id, Port }));
      const stale = targets.filter((target) => target.Port !== Port || !addresses.has(target.Id));
      const list = (some: { Id: string }[]) => some.map(({ Id }) => Id);
      const [added, removed] = [missing, stale].map((some) => abridge(list(some), 4).join(', '));
      const deregister = elb('DeregisterTargets', { TargetGroupArn, Targets: stale });
      return [
        ...fixIf(
          Object.entries(attributes).some(([key, value]) => (details.Attributes[key] ?? 'false') !== value),
          `set the proxy protocol ${service.proxyProtocol ? 'on' : 'off'} and client address preservation off`,
          elb('ModifyTargetGroupAttributes', { TargetGroupArn, Attributes: toPairs(attributes) }),
        ),
        ...fixIf(
          Object.entries(HEALTH_CHECK).some(([key, value]) => details[key as keyof typeof HEALTH_CHECK] !== value),
          'restore its health check',
          elb('ModifyTargetGroup', { TargetGroupArn, ...HEALTH_CHECK }),
        ),
        ...fixIf(
          missing.length > 0,
          `add ${added ?? ''}`,
          elb('RegisterTargets', { TargetGroupArn, Targets: missing }),
        ),
        ...fixIf(stale.length > 0, `remove ${removed ?? ''}`, deregister, { late: true }),
      ];
    },
  };
}

function balancer(site: Site, { name, services }: BalancerSpec): Recipe<'load balancer'> {
  const { cluster } = site.home.pool;
  const [subnet, group] = [refIn(site, 'subnet', 'public'), refIn(site, 'security group', 'load-balancer')];
  const targetGroups = services.map((service) => groupOf(site, service));
  const isOurs = (listener: Listener) => targetOf(listener)?.includes(`targetgroup/${balancerPrefix(cluster)}`);
  return {
    kind: 'load balancer',
    name,
    summary: `ports ${services.map(({ port }) => port).join(', ')}`,
    dependsOn: [refIn(site, 'gateway'), subnet, refIn(site, 'route table', 'public'), group, ...targetGroups],
    create: () =>
      creation(
        elb('CreateLoadBalancer', {
          Name: balancerName(cluster, name),
          Type: 'network',
          Scheme: 'internet-facing',
          SubnetMappings: [{ SubnetId: idOf(site, subnet), AllocationId: idOf(site, { kind: 'address', name }) }],
          SecurityGroups: [idOf(site, group)],
          Tags: toPairs(sharedTags(site, name, 'load-balancer')),
        }),
        (made) => made.LoadBalancers?.[0]?.LoadBalancerArn,
      ),
    diff: ({ id: LoadBalancerArn, details: { Listeners, SecurityGroups = [] } }) => [
      ...fixIf(
        !SecurityGroups.includes(idOf(site, group)),
        'put it in its security group',
        elb('SetSecurityGroups', { LoadBalancerArn, SecurityGroups: [...SecurityGroups, idOf(site, group)] }),
      ),
      ...services.flatMap((service) => {
        const { port: Port } = service;
        const live = Listeners.find((listener) => listener.Port === Port);
        const TargetGroupArn = idOf(site, groupOf(site, service));
        const input = {
          Protocol: 'TCP' as const,
          Port,
          DefaultActions: [{ Type: 'forward' as const, TargetGroupArn }],
        };
        return fixIf(
          live?.Protocol !== 'TCP' || targetOf(live) !== TargetGroupArn,
          `forward port ${Port}`,
          live
            ? elb('ModifyListener', { ListenerArn: live.ListenerArn, ...input })
            : elb('CreateListener', { LoadBalancerArn, ...input }),
        );
      }),
      ...Listeners.filter(isOurs).flatMap(({ Port = 0, ListenerArn }) => {
        const isDropped = !services.some(({ port }) => port === Port);
        return fixIf(isDropped, `close port ${Port}`, elb('DeleteListener', { ListenerArn }), { late: true });
      }),
    ],
    pending: ({ details: { State } }) => {
      if (State?.Code !== 'failed') return State?.Code === 'provisioning' ? State.Code : undefined;
      throw new TaloskitError(`AWS could not set up load balancer ${name}: ${State.Reason ?? 'no reason given'}`, {
        code: 'failed',
        hint: 'Delete it in the AWS console and apply again. Its address is kept.',
      });
    },
  };
}

function targetOf({ DefaultActions = [] }: Listener): string | undefined {
  const [action] = DefaultActions;
  return action?.TargetGroupArn ?? action?.ForwardConfig?.TargetGroups?.[0]?.TargetGroupArn;
}
