// Overrides of the OCI runtime spec. Talos ignores keys that it does not know, and refuses a wrong type in one it knows.
import { free, where } from './field.js';
import { under, type Fault } from './rule.js';
import { Literal, entriesOf, isList, isMapping, ownValue, type Value } from './value.js';

/** The parts that people override, each with a value of its type. */
const SAMPLE: Value = {
  ociVersion: '',
  hostname: '',
  root: { path: '', readonly: false },
  annotations: {},
  hooks: {},
  mounts: [{ destination: '', type: '', source: '', options: [''] }],
  process: {
    args: [''],
    env: [''],
    cwd: '',
    user: { uid: 0, gid: 0, additionalGids: [0] },
    capabilities: {},
    noNewPrivileges: false,
    rlimits: [{ type: '', hard: 0, soft: 0 }],
  },
  linux: { sysctl: {}, resources: {}, seccomp: {}, devices: [{}], maskedPaths: [''], readonlyPaths: [''] },
};

function typeOf(value: Value): string {
  if (value instanceof Literal) return value.type === 'timestamp' ? 'text' : typeOf(value.toJSON());
  if (typeof value === 'number')
    return Number.isInteger(value) && value >= 0 ? 'a whole number, 0 or more' : 'a number';
  if (typeof value === 'object') return isList(value) ? 'a list' : 'a mapping';
  return typeof value === 'string' ? 'text' : 'true or false';
}

function mismatches(value: Value, sample: Value | undefined): readonly Fault[] {
  if (value === null || sample === undefined) return [];
  if (typeOf(value) !== typeOf(sample)) return [{ path: '', message: `must be ${typeOf(sample)}` }];
  if (isList(value) && isList(sample))
    return value.flatMap((item, index) => under(`[${index}]`, mismatches(item, sample[0])));
  if (!isMapping(sample)) return [];
  return entriesOf(value).flatMap(([key, member]) => under(key, mismatches(member, ownValue(sample, key))));
}

export const runtimeSpec = where(free, (overrides) => mismatches(overrides, SAMPLE));
