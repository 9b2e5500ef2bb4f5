import {
  LABELS,
  abridge,
  inStages,
  latestRecord,
  type DestroyOptions,
  type DestroyPlan,
  type Step,
} from '@taloskit/core';
import { planDnsRemoval } from './dns.js';
import { labelFixes } from './drift.js';
import { inventoryOf, type State } from './live.js';
import type { Project } from './project.js';
import { removalStages } from './removal.js';
import { listSnapshots } from './snapshots.js';
import { deletion, mending } from './steps.js';
import type { Image, Resource, Volume } from './wire.js';

export async function planDestroy(project: Project, state: State, options: DestroyOptions): Promise<DestroyPlan> {
  const { owned } = state;
  const [keys, volumes, snapshots, guests, dns] = await Promise.all([
    project.owned('ssh_keys', options),
    project.api.list('volumes', {}, options),
    listSnapshots(project, options),
    describeGuests(project, state, options),
    planDnsRemoval(project, latestRecord(inventoryOf(state))?.endpoint, options),
  ]);

  const servers = new Set<number | null>(owned.servers.map(({ id }) => id));
  const locations = new Set(owned.servers.map(({ location }) => location.name));
  const used = volumes.filter((volume) => project.owns(volume) || servers.has(volume.server));
  const doomed = options.deleteVolumes ? used.filter((volume) => project.owns(volume) || isClaimed(volume)) : [];
  const unattached = volumes.filter((it) => it.server === null && isClaimed(it) && locations.has(it.location.name));
  const describe = ({ name, size, location }: Volume) => `Volume ${name} (${size} GB in ${location.name})`;

  // Only its server ties a volume to the cluster, so it is labelled before that goes.
  const marks = doomed.flatMap((live) =>
    mending(project, 'volumes', {
      desired: live,
      live,
      fixes: (it) => labelFixes(it, { [LABELS.cluster]: project.cluster }),
    }),
  );
  const [members, accessories, networks] = removalStages(project, owned);
  const rest: Step[] = [
    ...keys.map((live) => deletion(project, 'ssh_keys', live)),
    ...doomed.map((live) => deletion(project, 'volumes', live, { impact: ['data-loss'] })),
  ];
  const steps = inStages([marks, [...members, ...dns], [...accessories, ...rest], networks]);
  project.api.throttle.expect(Math.ceil(steps.length * 1.2));
  return {
    steps,
    leftovers: [
      ...guests,
      ...used.filter((it) => !doomed.includes(it)).map((it) => `${describe(it)} was used by the cluster, and is kept.`),
      ...unattached
        .filter((it) => !project.owns(it))
        .map((it) => `${describe(it)} is attached to nothing. Some Kubernetes cluster made it, perhaps this one.`),
      ...(snapshots.length > 0 ? [describeSnapshots(snapshots)] : []),
    ],
  };
}

function describeSnapshots(snapshots: readonly Image[]): string {
  const names = abridge(
    snapshots.map(({ description, id }) => `${description} (id ${id})`),
    4,
  );
  return `Talos snapshots are kept, as the project's clusters share them: ${names.join(', ')}.`;
}

/** Made by Hetzner's CSI driver, and not attached by hand. */
function isClaimed({ name, labels }: Volume): boolean {
  return labels['managed-by'] === 'csi-driver' || name.startsWith('pvc-');
}

/** Members of our networks that are not ours, such as a cloud controller's balancers. */
async function describeGuests(project: Project, { owned }: State, options: DestroyOptions): Promise<string[]> {
  const describe = async (kind: 'servers' | 'load_balancers', word: string) => {
    const ours = new Set(owned[kind].map(({ id }) => id));
    const ids = new Set(owned.networks.flatMap((network) => network[kind] ?? []).filter((id) => !ours.has(id)));
    const all: Resource[] = ids.size > 0 ? await project.api.list(kind, {}, options) : [];
    const guests = all.filter((it) => ids.has(it.id) && !project.owns(it));
    return guests.map(
      ({ name, id }) => `${word} ${name} (id ${id}) is in the cluster's network but not ours, and is kept.`,
    );
  };
  return (await Promise.all([describe('load_balancers', 'Load balancer'), describe('servers', 'Server')])).flat();
}
