// Removes the discovery entries of nodes that the clouds prove to be gone. Entries are listed before the proof, so
// a successor's own is never among them.
import { messageOf, throwIfAborted, type CallOptions, type ClusterConfigs } from '@taloskit/core';
import { keyOf, serverRef, type ObservedClouds, type Proposal, type Server } from '@taloskit/engine';
import { describeConfig, type SecretsBundle } from '@taloskit/talos-config';
import { renderConfigs } from './configs.js';
import type { Context } from './context.js';

type Machine = Pick<Server, 'name' | 'address'>;

/** Removes the entries that these machines had when it was made. Call it only once they are known to be gone. */
type Forget = (machines: readonly Machine[], options: CallOptions) => Promise<void>;

export async function readyToForget(
  { environment }: Context,
  configs: ClusterConfigs,
  options: CallOptions,
): Promise<Forget> {
  // Loaded on demand, since gRPC is slow to import.
  const { talos } = await import('./machines.js');
  const registry = talos.discoveryRegistry(talos.targetsOf(configs).nodes, environment.dial);
  const listed = (await registry?.list(options)) ?? [];

  // The name counts too: another network may hold someone else's node at the same address.
  const entriesOf = ({ name, address = '' }: Machine) =>
    listed
      .filter(({ addresses }) => addresses.includes(address))
      .filter(({ hostname }) => hostname === name || hostname === hostnameIn(configs, name));
  return async (machines, call) => registry?.remove(machines.flatMap(entriesOf), call);
}

function hostnameIn({ nodes }: ClusterConfigs, name: string): string | undefined {
  const config = nodes[name];
  return config && describeConfig(config.reveal()).hostname;
}

/** For `destroy`, which must work from a spec whose configs no longer render. */
export async function readyToForgetAll(
  context: Context,
  clouds: ObservedClouds & { readonly secrets: SecretsBundle },
  options: CallOptions,
): Promise<() => Promise<void>> {
  const { servers } = clouds.inventory;
  const skip = (error: unknown) => {
    throwIfAborted(options);
    options.onProgress?.({ type: 'debug', message: `Discovery entries are left to expire: ${messageOf(error)}` });
  };
  // What a half-built cluster leaves is removed when its addresses are next used.
  const hasRun = servers.length > 0 && clouds.record?.bootstrap.state === 'done';
  const configs = hasRun ? await renderConfigs(context.definition, clouds).catch(skip) : undefined;
  const forget = configs && (await readyToForget(context, configs, options));
  return async () => forget?.(servers, context.call);
}

/** Wraps the clouds' proposals of one run: a server that gets an address proves that its last holder is gone. */
export function forgettingPredecessors(context: Context) {
  // A listing that lags can have a server planned again, and by then the entry at its address is its own.
  const made = new Set<string>();

  return <P extends Proposal>(proposals: readonly P[], configs: ClusterConfigs): P[] => {
    const nodes = new Map(
      configs.pools.flatMap((pool) => pool.nodes).map((node) => [keyOf(serverRef(node.name)), node]),
    );
    let listing: Promise<Forget> | undefined;
    return proposals.map((proposal) => {
      const run: Proposal['run'] = async (intent, options) => {
        const node = intent.action === 'create' ? nodes.get(keyOf(intent.ref)) : undefined;
        if (!node || made.has(node.name)) return proposal.run?.(intent, options);
        const forget = await (listing ??= readyToForget(context, configs, options));
        await proposal.run?.(intent, options);
        made.add(node.name);
        return forget([node], options);
      };
      return proposal.run ? { ...proposal, run } : proposal;
    });
  };
}
