import { change, type CallOptions, type Step } from '@taloskit/core';
import { EMPTY_SCHEMATIC_ID, imageFactory, schematicFor, schematicId } from '@taloskit/image-factory';
import { lowestVersion, observeFleet, planMachines, type Fleet, type FleetState } from '@taloskit/talos-apply';
import { describeConfig } from '@taloskit/talos-config';
import ipaddr from 'ipaddr.js';
import { isLive, observe, type Context } from './context.js';
import { reach } from './machines.js';
import { recordVersionSteps } from './record.js';
import { serverControl } from './server-control.js';
import type { CloudSurvey, Survey, SurveyInput } from './survey.js';

/** Reads the nodes, and puts their plan and the clouds' in one order. */
export async function surveyMachines(
  context: Context,
  input: SurveyInput & { readonly clouds: CloudSurvey },
  options: CallOptions,
): Promise<Survey> {
  const { definition } = context;
  const { observation, clouds } = input;
  const { fleet, targets, existing, manifests } = reach(context, observation, { ...input, configs: clouds.configs });
  try {
    const state = await observeFleet(fleet, { ...options, only: existing });
    const liveVersion = apiServerVersion(fleet, state);
    const cloud = await clouds.plan({ liveVersion }, options);
    const planAgain = async (call: CallOptions) =>
      (await clouds.plan({ observation: await observe(context, call), liveVersion }, call)).steps;
    const machineRange = ipaddr.IPv4.parseCIDR(definition.pools[0]?.zone.layout.machines ?? '');
    const { extensions, kernelArgs } = definition.spec.talos;
    const { repair, settle, shrink, roll, unknown, notices } = await planMachines(
      fleet,
      state,
      {
        ...input,
        targets,
        manifests,
        record: clouds.keeper.bootstrapRecord,
        removeExtensions: (extensions ?? kernelArgs) !== undefined,
        restore: input.restore ?? (await fleet.snapshots?.awaitingRestore()),
        machineIds: async (call) =>
          new Map((await observe(context, call)).inventory.servers.map(({ name, id }) => [name, id])),
        hosting: {
          operations: cloud.operations,
          servers: observation.inventory.servers,
          control: serverControl(definition.drivers, planAgain),
          ownsAddress: (address) => ipaddr.IPv4.isValid(address) && ipaddr.IPv4.parse(address).match(machineRange),
        },
      },
      options,
    );
    const phases = [
      cloud.reserveSteps,
      ...(repair.length > 0 ? [[...cloud.steps, ...repair], settle] : [[...cloud.steps, ...settle]]),
      shrink,
      await withSchematic(context, { roll, isNew: !isLive(observation) }, options),
      cloud.cleanup,
      recordVersionSteps(definition, clouds.keeper),
    ];
    return {
      phases,
      pending: [],
      unknown,
      notices: [...cloud.notices, ...notices],
      dnsNotices: cloud.dnsNotices,
      fleet,
      state,
    };
  } catch (error) {
    fleet.close();
    throw error;
  }
}

function apiServerVersion({ controlPlanes }: Fleet, { nodes }: FleetState): string | undefined {
  const images = controlPlanes.map(({ name }) => {
    const node = nodes.get(name);
    return node?.reachable ? describeConfig(node.active.reveal()).images.apiServer : undefined;
  });
  return lowestVersion(images)?.tag;
}

/** Image Factory serves an installer only once it has been told the schematic, and accepts any name in one. */
async function withSchematic(
  { definition, environment, limits }: Context,
  { roll, isNew }: { roll: readonly Step[]; isNew: boolean },
  options: CallOptions,
): Promise<readonly Step[]> {
  const { talos } = definition.spec;
  const schematic = schematicFor(talos);
  if (schematicId(schematic) === EMPTY_SCHEMATIC_ID) return roll;
  const factory = imageFactory({ url: environment.hcloud.imageFactoryUrl, requestTimeoutMs: limits?.requestMs });
  const isUpgrade = ({ change: { kind } }: Step) => kind === 'Talos';
  if (talos.extensions && (isNew || roll.some(isUpgrade)))
    await factory.checkExtensions(definition.talosVersion, talos.extensions, options);
  if (!roll.some(isUpgrade)) return roll;

  const upload: Step = {
    change: change({ action: 'check', kind: 'schematic', name: 'at Image Factory' }),
    run: (call) => factory.upload(schematic, call),
  };
  return [
    upload,
    ...roll.map((step) => (isUpgrade(step) ? { ...step, after: [...(step.after ?? []), upload.change.id] } : step)),
  ];
}
