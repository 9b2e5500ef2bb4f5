// A zone's public side: its addresses and its load balancer.
import { TaloskitError, type CallOptions, type Step } from '@taloskit/core';
import { balancerCleanup, balancerFixes } from './balancer-drift.js';
import type { Choices } from './choices.js';
import type { Desired, DesiredBalancer } from './desired.js';
import { addressFixes } from './drift.js';
import type { ZoneState } from './live.js';
import type { Effect } from './once.js';
import type { Project } from './project.js';
import { changeOf, fieldsOf, mending, provision, stepId, type Provision } from './steps.js';
import type { Address, Balancer, Network } from './wire.js';

export interface Edge {
  readonly routerAddress: Provision<Address>;
  /** Creates what machine configs name. The balancer is among it, since only its own report of its address is sure. */
  readonly reserveSteps: readonly Step[];
  plan(network: Provision<Network>, choices: Choices): { steps: Step[]; cleanup: Step[] };
}

/** `choices` throws for what Hetzner would refuse in any zone, so nothing is reserved for a spec that cannot be built. */
export function edgeOf(project: Project, zone: ZoneState, choices: Effect<Choices>): Edge {
  const { name: zoneName, location, balancer: desired } = zone.desired;
  const live = zone.balancer;
  const address = (wanted: Desired, reserved: Address | undefined) =>
    provision(project, 'primary_ips', {
      desired: wanted,
      live: reserved,
      summary: `IPv4 in ${location}`,
      body: (options) => choices(options).then(() => ({ type: 'ipv4', location, auto_delete: false })),
      fixes: (it) => addressFixes(wanted, it),
    });
  const routerAddress = address(zone.desired.routerAddress, zone.routerAddress);
  const balancerAddress = address(zone.desired.balancerAddress, zone.balancerAddress);
  const usesAddress = zone.balancerAddress !== undefined || (desired !== undefined && !live);
  const addressSteps = [...routerAddress.steps, ...(usesAddress ? balancerAddress.steps : [])];
  const isCreation = ({ change }: Step) => change.action === 'create';

  /** Names no network, as Hetzner would pick the private address. */
  async function create(
    { name, labels, services }: DesiredBalancer,
    options: CallOptions,
    isEnough?: typeof hasAddress,
  ) {
    const type = (await choices(options)).balancerTypes.get(zoneName)?.name;
    const ipv4 = (await balancerAddress.get(options)).id;
    const body = { name, labels, location, services, load_balancer_type: type, public_net: { ipv4 } };
    return project.create('load_balancers', body, options, isEnough);
  }

  const creation = (wanted: DesiredBalancer): Step => ({
    change: changeOf('create', 'load_balancers', wanted, { summary: `at ${wanted.address}` }),
    after: [balancerAddress.id],
    // Every node waits for this step, but only for the address.
    run: (options) => create(wanted, options, hasAddress),
  });

  return {
    routerAddress,
    reserveSteps: [...addressSteps.filter(isCreation), ...(desired && !live ? [creation(desired)] : [])],
    plan(network, { balancerTypes }) {
      const steps = addressSteps.filter((step) => !isCreation(step));
      const type = balancerTypes.get(zoneName);
      if (!desired || !type) return { steps, cleanup: [] };
      const fields = live && fieldsOf(balancerFixes(desired, live, { network: zone.network, type }));
      const ports = desired.services.map(({ listen_port }) => listen_port).join(', ');
      const details = live ? { fields } : { summary: `${type.name} at ${desired.address} for ${ports}` };
      const connect: Step = {
        change: changeOf(live ? 'update' : 'create', 'load_balancers', desired, details),
        after: [network.id],
        async run(options) {
          const context = { network: await network.get(options), type };
          // A creation that was left to run may have failed since.
          const found = live && (await project.settled('load_balancers', live, options));
          const balancer = found ?? (await create(desired, options));
          checkAddress(balancer, zone.balancerAddress);
          await project.converge('load_balancers', balancer, (it) => balancerFixes(desired, it, context), options);
        },
      };
      const fixes = (it: Balancer) => balancerCleanup(desired, it, type);
      const id = `trim ${stepId('load_balancers', desired)}`;
      return {
        steps: fields?.length === 0 ? steps : [...steps, connect],
        cleanup: live ? mending(project, 'load_balancers', { desired, live, fixes, id }) : [],
      };
    },
  };
}

function hasAddress({ public_net }: Balancer): boolean {
  return Boolean(public_net.ipv4.ip);
}

function checkAddress({ name, public_net: { ipv4 } }: Balancer, reserved: Address | undefined): void {
  if (!reserved || !ipv4.ip || ipv4.ip === reserved.ip) return;
  throw new TaloskitError(`Load balancer ${name} was given ${ipv4.ip}, not its reserved address ${reserved.ip}.`, {
    code: 'conflict',
    hint: 'Run the same command again, so that machine configs name the new address.',
  });
}
