import type { FieldChange } from '@taloskit/core';
import { uniq } from 'es-toolkit/array/uniq';
import { canonicalBody } from '../documents/canonical.js';
import { childPath, setting, type Config } from '../documents/config.js';
import type { Field } from '../fields/field.js';
import { MAIN, fieldsOfKind } from '../fields/table.js';
import { asList, asMapping, entriesOf, isList, isMapping, weakMemoize, ownValue } from '../fields/value.js';
import type { Mapping, Value } from '../fields/value.js';
import { hostnameOf } from './describe.js';
import { formatMasked, suggestsSecret, type Exposure } from './masking.js';
import { readLive } from './read-live.js';

export interface ConfigDiff {
  /** Masked. Empty if the configs are equal as data. */
  readonly fields: readonly FieldChange[];
  readonly needsReboot: boolean;
  /** The node would come back to Kubernetes under another name. */
  readonly renames: boolean;
  /** CAs, tokens, the cluster's identity, its encryption keys, or `machine.type`. */
  readonly changesCredentials: boolean;
}

const under = (...names: string[]) => new RegExp(`^(${names.join('|')})($|[./[])`);

const APPLIED_LIVE = under(
  '[A-Z]\\w+',
  'debug',
  'cluster',
  'machine\\.(ca|acceptedCAs|certSANs|time|install|network|sysfs|sysctls|logging|controlPlane|kubelet|kernel)',
  'machine\\.(registries|pods|seccompProfiles|nodeAnnotations|nodeLabels|nodeTaints)',
  'machine\\.features\\.(kubernetesTalosAPIAccess|kubePrism|hostDNS|imageCache|nodeAddressSortAlgorithm)',
);

const CREDENTIALS = under(
  'machine\\.(type|token|ca)',
  'cluster\\.(id|secret|token|ca|aggregatorCA|serviceAccount|etcd\\.ca|(aescbc|secretbox)EncryptionSecret)',
  'DiscoveryIdentityConfig|KubeEtcdEncryptionConfig',
  'Kube(APIServer|Aggregator)CAConfig\\.issuingCA|KubeServiceAccountConfig\\.issuer',
);

/** Compares two machine configs as data: comments, quoting and the order of keys and documents do not count. */
export function diffConfigs(live: string, desired: string): ConfigDiff {
  if (live === desired) return { fields: [], needsReboot: false, renames: false, changesCredentials: false };
  const [from, to] = [readLive(live), readLive(desired)];
  const fields = uniq([MAIN, ...from.keys(), ...to.keys()]).flatMap((id) => {
    const [old, next] = [from.get(id), to.get(id)];
    const field = fieldsOfKind((next ?? old)?.kind ?? MAIN);
    const exposure = field ? 'open' : 'hidden';
    return changes(old && canonicalBody(old), next && canonicalBody(next), { path: id, field, exposure });
  });
  return {
    fields,
    needsReboot: fields.some(({ path }) => !APPLIED_LIVE.test(path)),
    renames: nodeNaming(from) !== nodeNaming(to),
    changesCredentials: fields.some(({ path }) => CREDENTIALS.test(path)),
  };
}

function nodeNaming(config: Config): string {
  const override = setting(
    config,
    'machine.kubelet.extraArgs.hostname-override',
    'KubeletConfig.extraArgs.hostname-override',
  );
  const qualified = setting(config, 'machine.kubelet.registerWithFQDN', 'KubeNodeConfig.registerWithFQDN') === true;
  const generated =
    setting(config, 'machine.features.stableHostname') === true ? 'stable' : setting(config, 'HostnameConfig.auto');
  const hostname = hostnameOf(config);
  return JSON.stringify([
    override,
    hostname ? (qualified ? hostname : hostname.split('.')[0]) : [generated, qualified],
  ]);
}

interface DiffPosition {
  readonly path: string;
  readonly field: Field | undefined;
  readonly exposure: Exposure;
}

const same = (a: Value | undefined, b: Value | undefined) => a === b || JSON.stringify(a) === JSON.stringify(b);
const hasParts = (value: Value | undefined) =>
  isList(value) ? value.some((item) => isList(item) || isMapping(item)) : entriesOf(value).length > 0;

// Memoized, since most nodes compare the same pair of shared mappings.
const differingKeysOf = weakMemoize((old: Mapping) =>
  weakMemoize((next: Mapping) =>
    uniq([...Object.keys(old), ...Object.keys(next)]).filter((key) => ownValue(old, key) !== ownValue(next, key)),
  ),
);

function changes(from: Value | undefined, to: Value | undefined, position: DiffPosition): FieldChange[] {
  if (from === to) return [];
  const { path, exposure } = position;
  const sides = [from, to].filter((side) => side !== undefined && side !== null);
  if (exposure !== 'hidden' && sides.some(hasParts)) {
    if (sides.every(isList)) return listChanges(asList(from), asList(to), position);
    if (sides.every(isMapping)) {
      const [old, next] = [asMapping(from), asMapping(to)];
      return differingKeysOf(old)(next).flatMap((key) =>
        changes(ownValue(old, key), ownValue(next, key), memberPosition(position, key)),
      );
    }
  }
  if (same(from, to)) return [];
  const print = (value: Value) => formatMasked(value, hasParts(value) ? 'hidden' : exposure);
  return [{ path, ...(from !== undefined && { from: print(from) }), ...(to !== undefined && { to: print(to) }) }];
}

/** Items that both lists end with are left out, so that one insertion is one change. */
function listChanges(
  from: readonly Value[],
  to: readonly Value[],
  { path, field, exposure }: DiffPosition,
): FieldChange[] {
  let shared = 0;
  while (shared < Math.min(from.length, to.length) && same(from.at(-1 - shared), to.at(-1 - shared))) shared++;
  const [old, next] = [from.slice(0, from.length - shared), to.slice(0, to.length - shared)];
  const item = field?.shape === 'list' ? field.item : undefined;
  return (old.length > next.length ? old : next).flatMap((_, index) =>
    changes(old[index], next[index], { path: `${path}[${index}]`, field: item, exposure: narrowed(exposure, item) }),
  );
}

function memberPosition({ path, field, exposure }: DiffPosition, key: string): DiffPosition {
  const member =
    field?.shape === 'struct' ? ownValue(field.fields, key) : field?.shape === 'map' ? field.item : undefined;
  // Keys of sections, such as registries' host names, say nothing about the values inside.
  const hidden = field?.shape === 'struct' ? !member : member?.shape !== 'struct' && suggestsSecret(key);
  // Any flag may carry a credential, whatever its name.
  const inherited = /extraArgs$/i.test(key) ? 'numbers' : exposure;
  return { path: childPath(path, key), field: member, exposure: hidden ? 'hidden' : narrowed(inherited, member) };
}

function narrowed(exposure: Exposure, field: Field | undefined): Exposure {
  if (field?.secret) return 'hidden';
  return field?.shape === 'free' && !field.nonSecret ? 'numbers' : exposure;
}
