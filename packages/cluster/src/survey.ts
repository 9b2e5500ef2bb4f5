import { RecordKeeper, TaloskitError, changesOf, operationChange, planClouds } from '@taloskit/core';
import type { CallOptions, Change, ClusterConfigs, Observation, ServerOperation, Step } from '@taloskit/core';
import type { Fleet, FleetState, PendingRestore, UnknownNode } from '@taloskit/talos-apply';
import type { SecretsBundle } from '@taloskit/talos-config';
import { dnsNotice } from './advice.js';
import { endpointOf, type RenderInput } from './configs.js';
import type { Context } from './context.js';
import { bootVersion, currentRecord } from './record.js';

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
  /** Default: the snapshot that an interrupted restore left. */
  readonly restore?: PendingRestore;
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
  /** The caller closes it. */
  readonly fleet?: Fleet;
  readonly state?: FleetState;
}

export type CloudSurvey = ReturnType<typeof cloudSurvey>;

export async function survey(context: Context, input: SurveyInput, options: CallOptions): Promise<Survey> {
  const clouds = cloudSurvey(context, input);
  if (!input.infraOnly)
    return (await import('./survey-machines.js')).surveyMachines(context, { ...input, clouds }, options);
  const { reserveSteps, steps, operations, cleanup, notices, dnsNotices } = await clouds.plan({}, options);
  const pending = [...operations.map(operationChange), ...changesOf(cleanup)];
  return { phases: [reserveSteps, steps], pending, unknown: [], notices, dnsNotices };
}

/** The configs and the record that the spec calls for, and a way to plan the clouds from them. */
function cloudSurvey({ definition }: Context, input: SurveyInput) {
  const { observation: first, secrets, render } = input;
  const { platforms, record } = first;
  const renderInput = { secrets, platforms, endpoint: endpointOf(definition, first), contract: record?.contract };
  const configs = render(renderInput);
  const keeper = new RecordKeeper(first, currentRecord(definition, first, configs));

  async function plan(
    { observation = first, liveVersion }: { observation?: Observation; liveVersion?: string },
    options: CallOptions,
  ) {
    const kubernetesVersion = bootVersion(definition, keeper.record, liveVersion);
    const bootConfigs =
      kubernetesVersion === definition.kubernetesVersion ? configs : render({ ...renderInput, kubernetesVersion });
    const planned = await planClouds(observation, { configs: bootConfigs, keeper }, options);
    if (!input.replaceAllControlPlanes) checkTurnover(observation, planned.operations);
    const dnsNotices = planned.managesDns ? [] : dnsNotice(definition, platforms);
    return { ...planned, notices: [...configs.notices, ...planned.notices], dnsNotices };
  }
  return { configs, keeper, plan };
}

function checkTurnover({ inventory, record }: Observation, operations: readonly ServerOperation[]): void {
  const controlPlanes = inventory.servers.filter(({ role }) => role === 'control-plane');
  const leaving = operations.filter(({ action, server }) => action === 'delete' && server.role === 'control-plane');
  if (record?.bootstrap.state !== 'done' || leaving.length === 0 || leaving.length < controlPlanes.length) return;
  throw new TaloskitError(
    `This edit deletes every control plane: ${controlPlanes.map(({ name }) => name).join(', ')}.`,
    {
      code: 'refused',
      hint: 'If that is meant, pass --replace-all-control-planes: the new ones join etcd before the old ones leave.',
    },
  );
}
