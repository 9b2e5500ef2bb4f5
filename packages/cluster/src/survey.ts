import {
  RecordKeeper,
  TaloskitError,
  change,
  compareVersions,
  operationChange,
  parseVersion,
  planClouds,
  recordFor,
  revised,
  serverOperation,
} from '@taloskit/core';
import type {
  CallOptions,
  Change,
  ClusterConfigs,
  ClusterRecord,
  Observation,
  ServerOperation,
  Step,
} from '@taloskit/core';
import type { Fleet, FleetState, MachinePlan, UnknownNode } from '@taloskit/talos-apply';
import { describeConfig, supportsKubernetes, type SecretsBundle } from '@taloskit/talos-config';
import ipaddr from 'ipaddr.js';
import { dnsNotice } from './advice.js';
import { endpointOf, type RenderInput } from './configs.js';
import { observe, type Context } from './context.js';
import { serverControl } from './server-control.js';

export interface SurveyOptions {
  /** Stop before the nodes are contacted. What needs them is left pending. Default: false. */
  readonly infraOnly?: boolean;
  /** Let pruning delete namespaces, volumes, claims and CRDs that left the manifests. Default: false. */
  readonly allowDataLoss?: boolean;
  /** Accept an edit that moves etcd to all new control planes. Default: false. */
  readonly replaceAllControlPlanes?: boolean;
  /** Delete the pods that a disruption budget still protects when a drain runs out of time. Default: false. */
  readonly forceDrain?: boolean;
  /** How many workers are changed at once. Default: a tenth of them, rounded up. */
  readonly workerBatch?: number;
}

export interface SurveyInput extends SurveyOptions {
  readonly observation: Observation;
  readonly secrets: SecretsBundle;
  readonly render: (input: RenderInput) => ClusterConfigs;
  /** Chooses servers to plan as if they were marked for replacement. */
  readonly marks?: (state: FleetState) => readonly string[];
  /** Default: the snapshot that an interrupted restore left. */
  readonly restore?: Buffer;
}

/** One look at everything, and what to do about it. */
export interface Survey {
  /** Only the first phase with steps may run; after it, survey again. */
  readonly phases: readonly (readonly Step[])[];
  /** Work that this run leaves alone. */
  readonly pending: readonly Change[];
  readonly unknown: readonly UnknownNode[];
  readonly notices: readonly string[];
  readonly dnsNotices: readonly string[];
  readonly marked: readonly ServerOperation[];
  /** The caller closes it. */
  readonly fleet?: Fleet;
  readonly state?: FleetState;
}

export async function survey(context: Context, input: SurveyInput, options: CallOptions): Promise<Survey> {
  const { definition } = context;
  const { observation, secrets, render } = input;
  const { platforms, inventory } = observation;
  const renderInput = {
    secrets,
    platforms,
    endpoint: endpointOf(definition, observation),
    contract: observation.record?.contract,
  };
  const configs = render(renderInput);
  const keeper = new RecordKeeper(observation, currentRecord(context, observation, configs));

  const machines = input.infraOnly ? undefined : await import('./machines.js');
  const reached = machines?.reach(context, observation, { ...input, configs });
  try {
    const state =
      reached && (await machines?.talos.observeFleet(reached.fleet, { ...options, only: reached.existing }));
    const apiServers = [...(state?.nodes ?? [])].flatMap(([name, node]) =>
      node.reachable && reached?.fleet.controlPlanes.some((each) => each.name === name)
        ? [describeConfig(node.active.reveal()).images.apiServer]
        : [],
    );
    const kubernetesVersion = bootVersion(context, keeper.record, machines?.talos.lowestVersion(apiServers)?.tag);
    const bootConfigs =
      kubernetesVersion === definition.kubernetesVersion ? configs : render({ ...renderInput, kubernetesVersion });
    const cloud = await planClouds(observation, { configs: bootConfigs, keeper }, options);
    checkTurnover(observation, cloud.operations, input);

    const names = new Set(state && input.marks?.(state));
    const marked = inventory.servers
      .filter(
        ({ name }) =>
          names.has(name) &&
          !cloud.operations.some(({ server, action }) => server.name === name && action === 'delete'),
      )
      .flatMap((server) => serverOperation({ ...server, retiring: true }, {}) ?? []);
    const operations = [
      ...cloud.operations.filter(({ server }) => !marked.some((each) => each.server.name === server.name)),
      ...marked,
    ];
    const common = {
      marked,
      notices: [...configs.notices, ...cloud.notices],
      dnsNotices: cloud.managesDns ? [] : dnsNotice(definition, platforms),
    };
    if (!machines || !reached || !state) {
      const pending = [...operations.map(operationChange), ...cloud.cleanup.map((step) => step.change)];
      return { ...common, phases: [cloud.reserveSteps, cloud.steps], pending, unknown: [] };
    }

    const { fleet, targets, manifests } = reached;
    const machineRange = ipaddr.parseCIDR(definition.pools[0]?.zone.layout.machines ?? '');
    const planAgain = async (call: CallOptions) =>
      (await planClouds(await observe(context, call), { configs: bootConfigs, keeper }, call)).steps;
    const { extensions, kernelArgs } = definition.spec.talos;
    const plan: MachinePlan = await machines.talos.planMachines(
      fleet,
      state,
      {
        ...input,
        targets,
        manifests,
        record: keeper.bootstrapRecord,
        removeExtensions: (extensions ?? kernelArgs) !== undefined,
        restore: input.restore ?? (await fleet.snapshots?.awaitingRestore()),
        machineIds: async (call) =>
          new Map((await observe(context, call)).inventory.servers.map(({ name, id }) => [name, id])),
        hosting: {
          operations,
          servers: inventory.servers,
          control: serverControl(definition.drivers, planAgain),
          ownsAddress: (address) => ipaddr.IPv4.isValid(address) && ipaddr.IPv4.parse(address).match(machineRange),
        },
      },
      options,
    );
    const phases = [
      cloud.reserveSteps,
      ...(plan.repair.length > 0
        ? [[...cloud.steps, ...plan.repair], plan.settle]
        : [[...cloud.steps, ...plan.settle]]),
      plan.roll,
      cloud.cleanup,
      versionRecordSteps(context, keeper),
    ];
    return {
      ...common,
      phases,
      pending: [],
      unknown: plan.unknown,
      notices: [...common.notices, ...plan.notices],
      fleet,
      state,
    };
  } catch (error) {
    reached?.fleet.close();
    throw error;
  }
}

/** The live record, brought up to date with what needs no node's consent. */
function currentRecord({ definition }: Context, { inventory }: Observation, configs: ClusterConfigs): ClusterRecord {
  const record = recordFor(configs, definition.drivers, inventory);
  const liveRegions = new Set(inventory.zones.map(({ name }) => name.replace(/-\d$/, '')));
  const regions = Object.entries(record.regions).filter(
    ([name]) => Object.hasOwn(definition.spec.regions, name) || liveRegions.has(name),
  );
  const hasNodes =
    record.bootstrap.state === 'done' ||
    inventory.servers.some(({ role }) => role === 'control-plane' || role === 'worker');
  return revised(record, {
    regions: Object.fromEntries(regions),
    kubernetes: hasNodes ? record.kubernetes : configs.kubernetesVersion,
  });
}

/** New nodes start at the version that the cluster runs, and are upgraded with the rest. */
function bootVersion(
  { definition }: Context,
  { kubernetes: recorded }: ClusterRecord,
  live: string | undefined,
): string {
  const version =
    live !== undefined && compareVersions(parseVersion(live), parseVersion(recorded)) > 0 ? live : recorded;
  if (supportsKubernetes(definition.talosVersion, version)) return version;
  throw new TaloskitError(
    `Talos ${definition.talosVersion} does not support Kubernetes ${version}, which the cluster runs.`,
    {
      code: 'refused',
      hint: 'Change Kubernetes in an apply of its own first.',
    },
  );
}

function versionRecordSteps(
  { definition: { kubernetesVersion: kubernetes, spec } }: Context,
  keeper: RecordKeeper,
): Step[] {
  if (keeper.record.kubernetes === kubernetes) return [];
  const summary = `new nodes start at Kubernetes ${kubernetes}`;
  const details = {
    id: 'recorded version',
    action: 'update',
    kind: 'cluster record',
    name: spec.name,
    summary,
  } as const;
  return [{ change: change(details), run: (options) => keeper.update({ kubernetes }, options) }];
}

function checkTurnover(
  { inventory, record }: Observation,
  operations: readonly ServerOperation[],
  { replaceAllControlPlanes }: SurveyOptions,
): void {
  const controlPlanes = inventory.servers.filter(({ role }) => role === 'control-plane');
  const leaving = operations.filter(({ action, server }) => action === 'delete' && server.role === 'control-plane');
  if (
    replaceAllControlPlanes ||
    record?.bootstrap.state !== 'done' ||
    leaving.length === 0 ||
    leaving.length < controlPlanes.length
  )
    return;
  throw new TaloskitError(
    `This edit deletes every control plane: ${controlPlanes.map(({ name }) => name).join(', ')}.`,
    {
      code: 'refused',
      hint: 'If that is meant, pass --replace-all-control-planes: the new ones join etcd before the old ones leave.',
    },
  );
}
