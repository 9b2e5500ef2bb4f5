import { gzipSync } from 'node:zlib';
import { removalRef, userDataFor, type PlanInput, type Resources } from '@taloskit/cloud-kit';
import { Secret, throwProblems, type CallOptions, type Problem } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import type { Choices } from './choices.js';
import { GATEWAY, NAMESERVERS } from './desired.js';
import { planDns } from './dns.js';
import { BUILDER_ROLE } from './image-builder.js';
import type { Live, State } from './inventory.js';
import { wantedNetwork } from './network.js';
import type { Project } from './project.js';
import { imagesFor } from './snapshots.js';
import { listKeys, placeholderKey } from './ssh-key.js';

type Input = PlanInput<Choices> & { readonly project: Project };

export async function wantedResources(state: State, input: Input, options: CallOptions): Promise<Resources<Live>> {
  const { project, configs, facts } = input;
  const orders = [...facts.orders.values()];
  const userData = userDataOf(state, input);
  const isBuilder = ({ role }: Live) => role === BUILDER_ROLE;
  const builders = state.resources.filter(isBuilder);
  const [dns, keys] = await Promise.all([
    planDns(project, configs, options),
    orders.length + builders.length > 0 ? listKeys(project, options) : [],
  ]);
  // The key first: only a leftover server makes the next run look for leftovers.
  const summary = 'left by an interrupted snapshot build';
  const debris = [...keys.filter(isBuilder), ...builders].map((item) => ({ ...item, summary }));
  const images = await imagesFor(orders, { project, catalog: facts.catalog, debris: debris.map(removalRef) }, options);
  const sshKey = placeholderKey(project, keys);
  const wanted = [
    ...(orders.length > 0 ? [sshKey] : []),
    ...uniq([...images.values()]).flatMap(({ build }) => build ?? []),
    ...dns.wanted,
    ...state.networks.flatMap((site) => wantedNetwork(site, { ...input, sshKey, userData, images })),
  ];
  return { ...dns, debris, wanted };
}

/** By name, for the servers that will be made. Talos unpacks gzip in base64 from 1.8.2 on. */
function userDataOf({ networks }: State, { facts, configs }: Input): Map<string, Secret> {
  const canUnpack = !/^v?1\.8\.[01](-|$)/.test(configs.talosVersion);
  const compress = (text: string) => (canUnpack ? gzipSync(text).toString('base64') : text);
  const rules = { limit: 32 * 1024, compress, gateway: GATEWAY, nameservers: NAMESERVERS };
  const userData = new Map<string, Secret>();
  const problems: Problem[] = [];
  for (const network of networks) {
    for (const spec of network.servers.filter(({ name }) => facts.orders.has(name))) {
      const data = userDataFor(spec, { network, configs }, rules);
      if (data instanceof Secret) userData.set(spec.name, data);
      else problems.push(data);
    }
  }
  throwProblems('The Hetzner set-up', problems);
  return userData;
}
