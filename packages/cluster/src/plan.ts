import { changesOf } from '@taloskit/core';
import type { CallOptions, Change, CostEstimate, Observation, ObserveOptions } from '@taloskit/core';
import type { UnknownNode } from '@taloskit/talos-apply';
import { generateSecrets, secretsFingerprint, type SecretsBundle } from '@taloskit/talos-config';
import { uniq } from 'es-toolkit/array/uniq';
import { fragilities } from './advice.js';
import { cachedRenderer } from './configs.js';
import { checkSecrets, isLive, observe, open, type ClusterOptions, type Context } from './context.js';
import { renamedError } from './local.js';
import type { ClusterSource } from './spec/source.js';
import { survey, type Survey, type SurveyOptions } from './survey.js';

export interface PlanOptions extends ClusterOptions, SurveyOptions {}

export interface ClusterPlan {
  readonly cluster: string;
  /** Whether it was made against a sandbox. */
  readonly rehearsal: boolean;
  readonly changes: readonly Change[];
  /** Needed too, but left alone by these options. */
  readonly pending: readonly Change[];
  /** Nodes that could not be read. They hold back disruptive changes only. */
  readonly unknown: readonly UnknownNode[];
  readonly notices: readonly string[];
  readonly cost: CostEstimate;
}

/** Compares the spec with the clouds and the nodes. It writes nothing. */
export async function plan(source: ClusterSource, options: PlanOptions = {}): Promise<ClusterPlan> {
  const context = await open(source, options);
  const { observation, stored } = await look(context, context.call);
  const secrets = stored ?? (await generateSecrets({ serviceAccountKey: 'p256' }));
  const [found, cost] = await Promise.all([
    survey(context, { ...options, observation, secrets, render: cachedRenderer(context.definition) }, context.call),
    costOf(observation, context.call),
  ]);
  found.fleet?.close();
  return describePlan(context, { observation, stored, found, cost });
}

/** Observes the clouds and reads the store, and throws unless the two belong together. */
export async function look(context: Context, options: ObserveOptions) {
  const { local, definition } = context;
  const [observation, stored] = await Promise.all([observe(context, options), local.store.read(options)]);
  checkSecrets(context, observation, stored);
  if (!isLive(observation)) {
    await local.checkNotRenamed();
    for (const { driver } of stored ? observation.clouds : []) {
      const owner = stored && (await driver.findCluster(secretsFingerprint(stored), options));
      if (owner !== undefined && owner !== definition.spec.name)
        throw renamedError(owner, definition.spec.name, 'A second cluster needs secrets of its own.');
    }
  }
  return { observation, stored };
}

export async function costOf({ clouds }: Observation, options: CallOptions): Promise<CostEstimate> {
  const costs = await Promise.all(clouds.map(({ view }) => view.cost(options)));
  return {
    currency: costs.find(({ currency }) => currency !== undefined)?.currency,
    current: costs.reduce((sum, { current }) => sum + current, 0),
    planned: costs.reduce((sum, { planned }) => sum + planned, 0),
    unpriced: costs.flatMap(({ unpriced }) => unpriced),
  };
}

export function describePlan(
  { definition, environment, local }: Context,
  {
    observation,
    stored,
    found,
    cost,
  }: { observation: Observation; stored?: SecretsBundle; found: Survey; cost: CostEstimate },
): ClusterPlan {
  const { location } = local.store;
  const secretsNotice = stored
    ? `Secrets exist at ${location}, but nothing of this cluster is live. If it should be, the credentials are for another project.`
    : `New secrets will be stored at ${location}. Back them up: nothing else opens the cluster.`;
  return {
    cluster: definition.spec.name,
    rehearsal: environment.rehearsal !== undefined,
    changes: changesOf(found.phases.flat()),
    pending: found.pending,
    unknown: found.unknown,
    notices: uniq([
      ...(isLive(observation) ? [] : [secretsNotice]),
      ...found.notices,
      ...found.dnsNotices,
      ...fragilities(definition, observation.platforms),
    ]),
    cost,
  };
}
