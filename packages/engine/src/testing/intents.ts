export const ref = (name, kind = 'thing') => ({ kind, name });

/** A harmless creation, unless `details` say otherwise. `after` takes names. */
export function intent(name, phase = 'provision', { after = [], kind = 'thing', ...details } = {}) {
  const refs = after.map((each) => ref(each));
  return { ref: ref(name, kind), phase, action: 'create', impact: 'none', work: name, after: refs, ...details };
}

export const planOf = (intents, more = {}) => ({
  intents,
  pending: [],
  unknown: [],
  obstacles: [],
  notices: [],
  alerts: [],
  ...more,
});

export const namesOf = (items) => items.map((item) => item.name ?? item.ref.name);
