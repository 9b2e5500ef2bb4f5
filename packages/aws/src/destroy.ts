import type { Volume } from '@aws-sdk/client-ec2';
import { change, groupBy, inStages, type CallOptions } from '@taloskit/core';
import type { DestroyOptions, DestroyPlan, Step } from '@taloskit/core';
import type { Region } from './region.js';
import { sendRemoval } from './removal.js';
import { ec2, filters } from './requests.js';
import { TAGS, fromPairs, ofKind, toPairs } from './resources.js';
import type { Site } from './steps.js';
import { planTeardown, removalId } from './teardown.js';

/** The EBS CSI driver's, and the older in-tree driver's. */
const CLAIM_TAGS = ['CSIVolumeName', 'kubernetes.io/created-for/pvc/name'];

interface Input {
  readonly sites: readonly Site[];
  readonly regions: readonly Region[];
}

export async function planDestroy({ sites, regions }: Input, options: DestroyOptions): Promise<DestroyPlan> {
  const byRegion = groupBy(sites, ({ region }) => region);
  const [teardown, volumes] = await Promise.all([
    planTeardown(sites, { sparesNodes: false }, options),
    Promise.all(regions.map((region) => planVolumes(region, byRegion.get(region) ?? [], options))),
  ]);
  const marks = groupBy(
    volumes.flatMap(({ marks }) => marks),
    ({ before }) => before,
  );
  const networks = teardown.steps.filter(({ change }) => change.kind === 'network');
  const marksBefore = ({ change }: Step) => (marks.get(change.id) ?? []).map(({ step }) => step);
  const contents = [
    ...teardown.steps
      .filter(({ change }) => change.kind !== 'network')
      .flatMap((step) => inStages([marksBefore(step), [step]])),
    ...volumes.flatMap(({ deletions }) => deletions),
  ];
  return {
    steps: inStages([contents, networks]),
    leftovers: [...teardown.leftovers, ...volumes.flatMap(({ leftovers }) => leftovers)],
  };
}

/** Volumes that outlive the nodes: those attached to them, and those tagged for a Kubernetes cluster of this name. */
async function planVolumes(region: Region, sites: readonly Site[], options: DestroyOptions) {
  const { api, cluster } = region;
  const servers = new Set(sites.flatMap(({ live }) => ofKind(live.all, 'server').map(({ id }) => id)));
  const ownedKey = `kubernetes.io/cluster/${cluster}`;
  const candidates = filters({ 'tag-key': [...CLAIM_TAGS, ownedKey, TAGS.usedBy] });
  const pages = await api.pages(ec2('DescribeVolumes', { Filters: candidates, MaxResults: 500 }), options);
  const plan = { marks: [] as { step: Step; before?: string }[], deletions: [] as Step[], leftovers: [] as string[] };

  for (const volume of pages.flatMap(({ Volumes = [] }) => Volumes)) {
    const { VolumeId: name = '', Size = 0, State, Attachments = [] } = volume;
    const tags = fromPairs(volume.Tags);
    const isMarked = tags[ownedKey] === 'owned' || tags[TAGS.usedBy] === cluster;
    const holders = Attachments.flatMap(({ InstanceId: id = '' }) =>
      servers.has(id) ? [removalId({ kind: 'server', id })] : [],
    );
    const isElsewhere = Attachments.some(
      ({ InstanceId = '', State }) => State !== 'detached' && !servers.has(InstanceId),
    );
    const isGoing = State === 'deleting' || State === 'deleted' || Attachments.some((link) => link.DeleteOnTermination);
    if (isGoing || isElsewhere || !(isMarked || holders.length > 0)) continue;

    const summary = `${Size} GiB in ${volume.AvailabilityZone ?? api.region}`;
    if (!isMarked) {
      // Once its node is gone, nothing else would tie it to this cluster.
      const request = ec2('CreateTags', { Resources: [name], Tags: toPairs({ [TAGS.usedBy]: cluster }) });
      const step: Step = {
        change: change({ action: 'update', kind: 'volume', name, summary: `tag it ${TAGS.usedBy}=${cluster}` }),
        run: (options) => api.call(request, options),
      };
      plan.marks.push({ step, before: holders[0] });
    }
    if (options.deleteVolumes) {
      plan.deletions.push({
        change: change({
          id: removalId({ kind: 'volume', id: name }),
          action: 'delete',
          kind: 'volume',
          name,
          summary,
          impact: ['data-loss'],
        }),
        after: holders,
        run: (options) => deleteVolume(region, volume, options),
      });
    } else {
      plan.leftovers.push(
        `Volume ${name} (${summary}) stays and still costs money. Destroy can delete it if asked to delete volumes.`,
      );
    }
  }
  return plan;
}

function deleteVolume(region: Region, { VolumeId = '' }: Volume, options: CallOptions): Promise<unknown> {
  const attempt = () => sendRemoval(region, ec2('DeleteVolume', { VolumeId }), options);
  return region.waitFor({ kind: 'volume', name: VolumeId }, attempt, { ...options, intervalMs: 5000 });
}
