// Patches as YAML text, drawn from the field table as Talos 1.12.6 has it. Values come from small pools, and the
// patches of a sequence share their fields, so that they collide.
import fc from 'fast-check';
import { KIND_NAMES, MAIN, fieldsOfKind } from '../fields/table.js';

const DELETE = '{$patch: delete}';
const TEXTS = [
  'a',
  'b',
  'a',
  'eth0',
  'PodSecurity',
  '""',
  '1.30',
  '010',
  'yes',
  'true',
  '1e3',
  '"two\\nlines\\n"',
  '"~"',
  '"a: b"',
  '2020-01-01',
];
const NUMBERS = ['0', '1', '1', '7', '010', '0o17', '0x1f', '1_0', '1e2', '2.0', '1.5'];
const WRONG = ['[a]', '{nonsense: 1}', '"7"', '"true"', '-1', '99999999999'];
const FREE = [
  'a',
  'b',
  '""',
  '0',
  '3',
  '010',
  '1_000',
  '"1_000"',
  '1.5',
  'yes',
  'true',
  'false',
  '[]',
  '[a]',
  '[{a: 1}]',
  '{}',
  '{a: 1}',
  '{a: 0, b: [c]}',
];

const BY_EXPECTATION = [
  [/^text/, TEXTS],
  [/whole number|mode/, NUMBERS],
  [/true or false/, ['true', 'false', 'yes', 'off', 'True', '"no"']],
  [/duration/, ['0s', '90s', '1h', '1.5h', '250ms']],
  [/address and port/, ['192.0.2.1:80', '"[2001:db8::1]:80"']],
  [/IP address/, ['192.0.2.1', '"2001:db8::1"']],
  [/subnet/, ['10.0.0.0/8', '"fd00::/64"']],
  [/port or a range/, ['80', '80-90', '53-53']],
  [/base64/, ['YQ==', 'Yg==', '""']],
  [/URL/, ['"https://a.example:6443"', '"tcp://b.example/path"', '"https://c.example/?d=e"']],
  [/80%/, ['1GiB', '2GB', '50%']],
  [/size/, ['1GiB', '2GB']],
];

/** Text that Talos parses further, and writes back in its own way, while we pass it on. */
const BY_KEY = {
  match: ['"true"', '"false"'],
  triggerExpression: ['"true"'],
  cgroupRankingExpression: ['"1.0"'],
  table: ['main', '"7"'],
  duidRaw: ['"00:01:02:03:04:05"'],
  hardwareAddr: ['"00:01:02:03:04:05"'],
  size: ['4.0 GB'],
};
const NEWER_CHOICES = ['swapi', 'virtiofs', 'btrfs', 'external'];

/** Talos writes a placeholder that it cannot read back, or drops the section, where one of these is unset. */
const ALWAYS_SET = { protocol: 'tcp', provider: 'luks2', portSelector: '{protocol: udp}' };

function scalarPool(field, key) {
  if (BY_KEY[key] && field.expected === 'text') return BY_KEY[key];
  const [, names] = /^one of (.*)/.exec(field.expected) ?? [];
  return (
    names?.split(', ').filter((name) => !NEWER_CHOICES.includes(name)) ??
    BY_EXPECTATION.find(([pattern]) => pattern.test(field.expected))[1]
  );
}

const ADDED_AFTER_1_12_6 = 'strictCgroupClassOrdering';
const known = (fields) =>
  Object.keys(fields).filter((key) => (fields[key].since ?? 0) <= 12 && key !== ADDED_AFTER_1_12_6);
const flow = (entries) =>
  `{${Object.entries(entries)
    .map(([key, value]) => `${key}: ${value}`)
    .join(', ')}}`;

function writer(draw) {
  const pick = (items) => items[draw() % items.length];
  const chance = (percent) => draw() % 100 < percent;
  const several = (make) => Array.from({ length: draw() % 3 }, make);
  const focus = new Map();

  function members(field, inList) {
    const keys = known(field.fields).filter((key) => key !== 'version');
    if (!focus.has(field)) focus.set(field, keys.length === 0 ? [] : [pick(keys), pick(keys), pick(keys)]);
    const identity = inList
      ? keys.filter((key) => ['name', 'interface', 'deviceSelector', 'vlanId', 'mountPath'].includes(key))
      : [];
    const chosen = [...identity, ...focus.get(field)].filter(() => chance(70));
    const entries = chosen.map((key) => [key, value(field.fields[key], key, inList)]);
    const fixed = keys.filter((key) => key in ALWAYS_SET).map((key) => [key, ALWAYS_SET[key]]);
    return Object.fromEntries([
      ...fixed,
      ...entries.filter(([key, text]) => !(key in ALWAYS_SET) || text.includes('protocol')),
    ]);
  }

  function value(field, key, inList, isItem = false) {
    if (!isItem && chance(3)) return 'null';
    if (!isItem && !inList && chance(5)) return DELETE;
    if (!(key in BY_KEY) && draw() % 400 === 0) return pick(WRONG);
    if (field.shape === 'scalar') return pick(scalarPool(field, key));
    if (field.shape === 'struct') return flow(members(field, inList));
    if (field.shape === 'free')
      return flow(Object.fromEntries(several(() => [pick(['a', 'b', 'c', 'defaults']), pick(FREE)])));
    if (field.shape === 'map')
      return flow(Object.fromEntries(several(() => [pick(['a', 'b', 'x.io/y']), value(field.item, '', inList)])));
    const [first] = field.item.shape === 'struct' ? known(field.item.fields) : [];
    const item = () =>
      first && !inList && chance(6)
        ? `{${first}: ${pick(['a', 'PodSecurity'])}, $patch: delete}`
        : value(field.item, '', true, true);
    return `[${several(item).join(', ')}]`;
  }

  const kinds = KIND_NAMES.filter((kind) => (fieldsOfKind(kind).since ?? 0) <= 12);
  const kind = pick(kinds);
  const root = fieldsOfKind(MAIN).fields;
  let exists = kind === 'HostnameConfig';

  function otherDocument() {
    const field = fieldsOfKind(kind);
    const header = { apiVersion: 'v1alpha1', kind, ...(field.fields.name && { name: 'a' }) };
    // Talos 1.12 writes a stray document for a deletion in one that is absent.
    const existed = exists;
    exists = !(existed && chance(10));
    return flow(exists ? { ...members(field, !existed), ...header } : { ...header, $patch: 'delete' });
  }

  return () => {
    const main = flow({ machine: flow(members(root.machine, false)), cluster: flow(members(root.cluster, false)) });
    return `${main}\n---\n${otherDocument()}\n`;
  };
}

/** Three patches, each with a v1alpha1 document and one of another kind. */
export const patchSequences = fc.noShrink(fc.infiniteStream(fc.noBias(fc.nat(1_199_999)))).map((numbers) => {
  const next = writer(() => numbers.next().value);
  return [next(), next(), next()];
});

const AWKWARD = [
  'yes',
  'No',
  '~',
  'null',
  '1_000',
  '1e3',
  '0o7',
  '1:30',
  '2020-01-01',
  '__proto__',
  'constructor',
  '<<',
  '=',
  '---',
  '#',
  ': ',
  '- ',
  '\n',
  ' ',
  '\t',
  '\r',
  '\u0085',
  '\u2028',
  '\uFEFF',
  '"',
  '\\',
];

/** Text that a careless YAML writer would alter. */
export const awkwardText = fc
  .array(
    fc.oneof(fc.constantFrom(...AWKWARD), fc.string({ maxLength: 4 }), fc.string({ unit: 'binary', maxLength: 2 })),
    { maxLength: 5 },
  )
  .map((parts) => parts.join(''));
