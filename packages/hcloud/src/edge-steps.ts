// A zone's public side: its addresses and its load balancer.
import { TaloskitError, type Step } from '@taloskit/core';
import { balancerCleanup, balancerFixes } from './balancer-drift.js';
import type { Choices } from './choices.js';
import type { Desired } from './desired.js';
import { addressFixes } from './drift.js';
import type { ZoneState } from './live.js';
import type { Effect } from './once.js';
import type { Project } from './project.js';
import { changeOf, fieldsOf, mending, provision, type Provision } from './steps.js';
import type { Address, Balancer, Network } from './wire.js';

export interface Edge {
  readonly routerAddress: Provision<Address>;
  /** Creates what machine configs name. The balancer is among it, since only its own report of its address is sure. */
  readonly reserveSteps: readonly Step[];
  plan(network: Provision<Network>, choices: Choices): { steps: Step[]; cleanup: Step[] };
}

/** `choices` throws for what Hetzner would refuse in any zone, so nothing is reserved for a spec that cannot be built. */
export function edgeOf(project: Project, zone: ZoneState, choices: Effect<Choices>): Edge {
  const { name, location, balancer: desired } = zone.desired;
  const address = (wanted: Desired, live: Address | undefined) =>
    provision(project, 'primary_ips', {
      desired: wanted,
      live,
      summary: `IPv4 in ${location}`,
      body: (options) => choices(options).then(() => ({ type: 'ipv4', location, auto_delete: false })),
      fixes: (it) => addressFixes(wanted, it),
    });
  const routerAddress = address(zone.desired.routerAddress, zone.routerAddress);
  const balancerAddress = address(zone.desired.balancerAddress, zone.balancerAddress);
  const balancer =
    desired &&
    provision(project, 'load_balancers', {
      desired,
      live: zone.balancer,
      summary: `ports ${desired.services.map(({ listen_port }) => listen_port).join(', ')}`,
      // No network here: Hetzner would pick the private address.
      body: async (options) => ({
        load_balancer_type: (await choices(options)).balancerTypes.get(name)?.name,
        location,
        services: desired.services,
        public_net: { ipv4: (await balancerAddress.get(options)).id },
      }),
      fixes: () => [],
    });
  const creations = (balancer?.steps ?? []).map((step) => ({ ...step, after: [balancerAddress.id] }));
  const addressSteps = [...routerAddress.steps, ...(zone.balancerAddress || creations[0] ? balancerAddress.steps : [])];
  const isCreation = ({ change }: Step) => change.action === 'create';

  return {
    routerAddress,
    reserveSteps: [...addressSteps.filter(isCreation), ...creations],
    plan(network, { balancerTypes }) {
      const steps = addressSteps.filter((step) => !isCreation(step));
      const [live, type] = [zone.balancer, balancerTypes.get(name)];
      if (!balancer || !type) return { steps, cleanup: [] };
      const fields = live && fieldsOf(balancerFixes(desired, live, { network: zone.network, type }));
      const summary = `${type.name} at ${desired.address}`;
      const connect: Step = {
        change: changeOf(live ? 'update' : 'create', 'load_balancers', desired, live ? { fields } : { summary }),
        after: [network.id],
        async run(options) {
          const context = { network: await network.get(options), type };
          const made = await balancer.get(options);
          if (!live) checkAddress(made, zone.balancerAddress);
          await project.mend('load_balancers', made, (it) => balancerFixes(desired, it, context), options);
        },
      };
      const fixes = (it: Balancer) => balancerCleanup(desired, it, type);
      return {
        steps: fields?.length === 0 ? steps : [...steps, connect],
        cleanup: live ? mending(project, 'load_balancers', { desired, live, fixes, id: `trim ${balancer.id}` }) : [],
      };
    },
  };
}

function checkAddress({ name, public_net: { ipv4 } }: Balancer, reserved: Address | undefined): void {
  if (!reserved || !ipv4.ip || ipv4.ip === reserved.ip) return;
  throw new TaloskitError(`Load balancer ${name} was given ${ipv4.ip}, not its reserved address ${reserved.ip}.`, {
    code: 'conflict',
    hint: 'Run the same command again, so that machine configs name the new address.',
  });
}
