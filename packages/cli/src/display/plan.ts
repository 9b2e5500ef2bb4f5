import type { ClusterPlan, DestroyResult } from '@taloskit/cluster';
import { groupBy, type Change, type FieldChange } from '@taloskit/core';
import { columns, fitsTerminal, plural, printable, type Paint } from './text.js';

const MARKS = {
  create: ['green', '+'],
  update: ['yellow', '~'],
  replace: ['red', '!'],
  delete: ['red', '-'],
  check: ['dim', '?'],
} as const;

const IMPACTS = {
  restart: 'restart',
  reboot: 'reboot',
  outage: 'outage',
  rename: 'renames the node',
  eviction: 'evicts pods',
  downgrade: 'downgrade',
  'data-loss': 'data loss',
  disruption: 'may disrupt',
};

const SLOT = /(?<=-(control-plane|worker)-)\d+$/;
const WHOLE_CLUSTER = 'whole cluster';

export const zoneOf = (change?: Change) => change?.zone ?? WHOLE_CLUSTER;

export function byZoneName([a]: [string, unknown], [b]: [string, unknown]): number {
  return Number(a === WHOLE_CLUSTER) - Number(b === WHOLE_CLUSTER) || a.localeCompare(b);
}

function fieldLine({ path, from, to }: FieldChange): string {
  const values = from === undefined && to === undefined ? '' : `: ${from ?? '(unset)'} -> ${to ?? '(unset)'}`;
  return printable(`      ${path}${values}`);
}

/** The same update of numbered siblings becomes one line, such as "worker-{1..3,5}". */
function folded(changes: readonly Change[]): Change[] {
  const likeness = ({ id, action, kind, name, summary, impact, fields }: Change) =>
    action === 'update' ? JSON.stringify([kind, name.replace(SLOT, ''), summary, impact, fields]) : id;
  return [...groupBy(changes, likeness).values()].flatMap((alike) => {
    const slots = new Set(alike.map(({ name }) => Number(SLOT.exec(name)?.[0])));
    const [first] = alike;
    if (!first || slots.size === 1) return alike;
    return { ...first, name: first.name.replace(SLOT, `{${ranges(slots)}}`) };
  });
}

function ranges(numbers: ReadonlySet<number>): string {
  const starts = [...numbers].filter((number) => !numbers.has(number - 1)).sort((a, b) => a - b);
  return starts
    .map((start) => {
      let end = start;
      while (numbers.has(end + 1)) end++;
      return end > start ? `${start}..${end}` : start;
    })
    .join();
}

function byZone(changes: readonly Change[], paint: Paint): string[] {
  const zones = [...groupBy(changes, zoneOf)].sort(byZoneName);
  return zones.flatMap(([zone, all]) => {
    const members = folded(all);
    const rows = members.map(({ action, kind, name, summary, impact = [] }) => {
      const warning =
        impact.length > 0 ? paint('red', `[${impact.map((each) => IMPACTS[each]).join(', ')}]`) : undefined;
      const [style, mark] = MARKS[action];
      return [
        `  ${paint(style, `${mark} ${kind}`)}`,
        name,
        [summary && paint('dim', summary), warning].filter(Boolean).join(' '),
      ];
    });
    const aligned = columns(rows);
    // Padding that wraps is worse than none.
    const lines = aligned.every(fitsTerminal) ? aligned : rows.map((row) => row.join('  ').trimEnd());
    return [
      paint('bold', zone),
      ...members.flatMap(({ fields = [] }, index) => [lines[index] ?? '', ...fields.map(fieldLine)]),
      '',
    ];
  });
}

function tally(changes: readonly Change[]): string {
  const actions = (['create', 'update', 'replace', 'delete'] as const).flatMap((action) => {
    const { length } = changes.filter((change) => change.action === action);
    return length > 0 ? `${length} to ${action}` : [];
  });
  const reboots = changes.filter(({ impact }) => impact?.includes('reboot')).length;
  return [...actions, ...(reboots > 0 ? [plural(reboots, 'reboot')] : [])].join(', ');
}

function costLines({ pricedBy = 'Cloud', currency, current, planned, unpriced }: ClusterPlan['cost']): string[] {
  const difference = planned - current;
  const trend = Math.abs(difference) < 0.005 ? 'unchanged' : `${difference > 0 ? '+' : ''}${difference.toFixed(2)}`;
  return [
    ...(currency === undefined
      ? []
      : [`${pricedBy} cost: ${planned.toFixed(2)} ${currency} a month before VAT (${trend}).`]),
    ...(unpriced.length > 0 ? [`Not priced: ${unpriced.join(', ')}.`] : []),
  ];
}

export function noticeLines(notices: readonly string[], paint: Paint): string[] {
  return notices.map((notice) => `${paint('cyan', 'Note:')} ${notice}`);
}

export function pendingLines(pending: readonly Change[], paint: Paint): string[] {
  return pending.length > 0 ? ['Pending, for a full `taloskit apply`:', ...byZone(pending, paint)] : [];
}

export function formatPlan(
  { cluster, rehearsal, changes, pending, unknown, notices, cost }: ClusterPlan,
  paint: Paint,
): string {
  const subject = `${cluster}${rehearsal ? ' (sandbox)' : ''}`;
  const isKnown = unknown.length === 0 && pending.length === 0;
  const verdict =
    changes.length > 0
      ? `Plan for ${subject}: ${tally(changes)}.`
      : isKnown
        ? `No changes: ${subject} matches its spec.`
        : `No changes that can be made now to ${subject}.`;
  const unknownRows = unknown.map(({ name, reason }) => [`  ${paint('yellow', '?')} ${name}`, reason]);
  return [
    ...byZone(changes, paint),
    ...pendingLines(pending, paint),
    ...(unknown.length > 0
      ? [
          paint('bold', 'unknown (disruptive changes wait for these; bringing them to the spec may reboot them)'),
          ...columns(unknownRows),
          '',
        ]
      : []),
    ...noticeLines(notices, paint),
    ...costLines(cost),
    paint('bold', verdict),
  ].join('\n');
}

export function formatDestruction({ cluster, changes, leftovers }: DestroyResult, paint: Paint): string {
  const verdict = `Destroying ${cluster} deletes ${plural(changes.length, 'resource')}, and all data on its nodes.`;
  return [...byZone(changes, paint), ...leftoverLines(leftovers), paint('bold', verdict)].join('\n');
}

export function leftoverLines(leftovers: readonly string[]): string[] {
  return leftovers.length > 0 ? ['These remain, and still cost money:', ...leftovers.map((line) => `  ${line}`)] : [];
}
