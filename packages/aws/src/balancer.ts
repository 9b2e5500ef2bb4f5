import type { Listener } from '@aws-sdk/client-elastic-load-balancing-v2';
import { API_PORTS, TaloskitError, abridge, hasControlPlanes, type Machine } from '@taloskit/core';
import { elb } from './requests.js';
import { balancerName, balancerPrefix, toPairs } from './resources.js';
import { creation, fixIf, zoneTags, type Ids, type Wanted } from './wanted.js';
import { nameIn, type Zone } from './zone.js';

/** AWS's defaults take over two minutes to notice a healthy target. */
const HEALTH_CHECK = {
  HealthCheckProtocol: 'TCP',
  HealthCheckPort: 'traffic-port',
  HealthCheckIntervalSeconds: 5,
  HealthCheckTimeoutSeconds: 3,
  HealthyThresholdCount: 2,
  UnhealthyThresholdCount: 2,
} as const;

interface Service {
  /** Of its target group. A group's port cannot change, so the name holds it. */
  readonly name: string;
  readonly port: number;
  readonly targetPort: number;
  readonly proxyProtocol: boolean;
  readonly nodes: readonly Machine[];
}

/** The balancer and its target groups, if the zone has one. */
export function wantedBalancer(zone: Zone, ids: Ids): Wanted[] {
  if (!zone.hasBalancer) return [];
  const { services: extra = [], pools } = zone.loadBalancer || {};
  const controlPlanes = zone.pool.nodes.filter(({ role }) => role === 'control-plane');
  const workers = zone.pool.nodes.filter(({ role, pool }) => role === 'worker' && (pools?.includes(pool) ?? true));
  const services = [
    ...(hasControlPlanes(zone.pool) ? API_PORTS : []).map((port) => ({ port, nodes: controlPlanes })),
    ...extra.map((service) => ({ ...service, nodes: workers })),
  ].map(
    ({ port, targetPort = port, proxyProtocol = false, nodes }: Partial<Service> & Pick<Service, 'port' | 'nodes'>) => {
      const name = nameIn(zone, targetPort === port ? `port-${port}` : `port-${port}-to-${targetPort}`);
      return { name, port, targetPort, proxyProtocol, nodes };
    },
  );
  return [...services.map((service) => targetGroup(zone, service, ids)), balancer(zone, services, ids)];
}

function targetGroup(zone: Zone, service: Service, ids: Ids): Wanted<'target group'> {
  const { name, port, targetPort: Port } = service;
  const addresses = new Set(service.nodes.map(({ address }) => address));
  // With the client's address kept, the nodes' groups could not tell the balancer's traffic from a stranger's.
  const attributes = {
    'proxy_protocol_v2.enabled': String(service.proxyProtocol),
    'preserve_client_ip.enabled': 'false',
  };
  const input = {
    ...({ Protocol: 'TCP', Port, TargetType: 'ip', ...HEALTH_CHECK } as const),
    Name: balancerName(zone.pool.cluster, name, port),
    Tags: toPairs(zoneTags(zone, { name, role: 'load-balancer' })),
  };
  return {
    kind: 'target group',
    name,
    summary: `port ${Port} of ${addresses.size} ${addresses.size === 1 ? 'node' : 'nodes'}`,
    after: [`subnet/${nameIn(zone, 'nodes')}`],
    create: () =>
      creation(
        elb('CreateTargetGroup', { ...input, VpcId: ids('network', nameIn(zone)) }),
        (made) => made.TargetGroups?.[0]?.TargetGroupArn,
      ),
    fixes: ({ id: TargetGroupArn, details }) => {
      const targets = details.Targets.filter(({ TargetHealth }) => !TargetHealth?.State?.endsWith('draining')).map(
        ({ Target }) => ({ Id: Target?.Id ?? '', Port: Target?.Port ?? Port }),
      );
      const present = new Set(targets.filter((target) => target.Port === Port).map(({ Id }) => Id));
      const missing = [...addresses].filter((address) => !present.has(address)).map((Id) => ({ Id, Port }));
      const stale = targets.filter((target) => target.Port !== Port || !addresses.has(target.Id));
      const list = (some: { Id: string }[]) =>
        abridge(
          some.map(({ Id }) => Id),
          4,
        ).join(', ');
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
          `add ${list(missing)}`,
          elb('RegisterTargets', { TargetGroupArn, Targets: missing }),
        ),
        ...fixIf(
          stale.length > 0,
          `remove ${list(stale)}`,
          elb('DeregisterTargets', { TargetGroupArn, Targets: stale }),
          {
            late: true,
          },
        ),
      ];
    },
  };
}

function balancer(zone: Zone, services: readonly Service[], ids: Ids): Wanted<'load balancer'> {
  const name = nameIn(zone, 'load-balancer');
  const { cluster } = zone.pool;
  const isOurs = (listener: Listener) => targetOf(listener)?.includes(`targetgroup/${balancerPrefix(cluster)}`);
  return {
    kind: 'load balancer',
    name,
    summary: `ports ${services.map(({ port }) => port).join(', ')}`,
    after: [
      `gateway/${nameIn(zone)}`,
      `subnet/${nameIn(zone, 'public')}`,
      `route table/${nameIn(zone, 'public')}`,
      `security group/${name}`,
      ...services.map((service) => `target group/${service.name}`),
    ],
    create: () =>
      creation(
        elb('CreateLoadBalancer', {
          Name: balancerName(cluster, name),
          Type: 'network',
          Scheme: 'internet-facing',
          SubnetMappings: [{ SubnetId: ids('subnet', nameIn(zone, 'public')), AllocationId: ids('address', name) }],
          SecurityGroups: [ids('security group', name)],
          Tags: toPairs(zoneTags(zone, { name, role: 'load-balancer' })),
        }),
        (made) => made.LoadBalancers?.[0]?.LoadBalancerArn,
      ),
    fixes: ({ id: LoadBalancerArn, details: { Listeners, SecurityGroups = [] } }) => [
      ...fixIf(
        !SecurityGroups.includes(ids('security group', name)),
        'put it in its security group',
        elb('SetSecurityGroups', { LoadBalancerArn, SecurityGroups: [...SecurityGroups, ids('security group', name)] }),
      ),
      ...services.flatMap(({ name: group, port: Port }) => {
        const live = Listeners.find((listener) => listener.Port === Port);
        const TargetGroupArn = ids('target group', group);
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
      ...Listeners.filter(isOurs).flatMap(({ Port = 0, ListenerArn }) =>
        fixIf(
          !services.some(({ port }) => port === Port),
          `close port ${Port}`,
          elb('DeleteListener', { ListenerArn }),
          {
            late: true,
          },
        ),
      ),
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
