import { badRequest, isMap, type ApiObject, type LabelSelector, type Spec, type Strings, type Taint } from './model.js';

export function selects({ matchLabels = {}, matchExpressions = [] }: LabelSelector, labels: Strings = {}): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = labels[key];
      const found = value !== undefined && (!operator.endsWith('In') || values.includes(value));
      return found === (operator === 'In' || operator === 'Exists');
    })
  );
}

const REQUIREMENT = /^(!?)([\w./-]+)(?:\s*(==?|!=)\s*([\w.-]*)|\s+(in|notin)\s*\(([\w\s,.-]*)\))?$/;

export function parseLabelSelector(text: string): LabelSelector {
  const matchExpressions = (text ? text.split(/,(?![^(]*\))/) : []).map((term) => {
    const [, not, key, comparison, value, set, members] = REQUIREMENT.exec(term.trim()) ?? [];
    const values = (value ?? members)?.split(',').map((member) => member.trim());
    if (!key || (not && values)) throw badRequest(`unable to parse requirement: ${term}`);
    if (!values) return { key, operator: not ? 'DoesNotExist' : 'Exists' };
    return { key, operator: comparison === '!=' || set === 'notin' ? 'NotIn' : 'In', values };
  });
  return { matchExpressions };
}

const SELECTABLE: Partial<Record<string, string[]>> = {
  Pod: ['spec.nodeName', 'status.phase'],
  Node: ['spec.unschedulable'],
  Secret: ['type'],
};

export function parseFieldSelector(kind: string, text: string): (object: ApiObject) => boolean {
  const tests = (text ? text.split(/(?<!\\),/) : []).map((term) => {
    const [, field = term, operator, value = ''] = /^([\w.]+)(==?|!=)(.*)$/.exec(term) ?? [];
    if (!operator || !['metadata.name', 'metadata.namespace', ...(SELECTABLE[kind] ?? [])].includes(field)) {
      throw badRequest(`field label not supported: ${field}`);
    }
    const path = field.split('.');
    const unset = field === 'spec.unschedulable' ? 'false' : '';
    return (object: ApiObject) => {
      const found = path.reduce<unknown>((parent, key) => (isMap(parent) ? parent[key] : undefined), object);
      const text = typeof found === 'string' || typeof found === 'boolean' ? String(found) : unset;
      return (text === value) === (operator !== '!=');
    };
  });
  return (object) => tests.every((test) => test(object));
}

export function tolerates({ tolerations = [] }: Spec, taint: Taint): boolean {
  return tolerations.some(
    ({ key, operator, value = '', effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === 'Exists' || value === (taint.value ?? '')),
  );
}
