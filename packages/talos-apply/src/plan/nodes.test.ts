import { expect, test } from '@jest/globals';
import { scene } from '../testing/scene.js';
import { planContext } from './context.js';
import { talosIntents } from './nodes.js';

test('an unattended upgrade waits while the Nodes, which hold the mark of a failed one, cannot be seen', () => {
  const { fleet, state, input } = scene({ controlPlanes: [{ edits: ['talos'] }] });
  const objections = (kubeNodes, unattended) =>
    talosIntents(planContext(fleet, { ...state, kubeNodes }, { ...input, unattended }))[0].objections;

  expect(objections(undefined, true)).toHaveLength(1);
  expect(objections(undefined, false)).toEqual([]);
  expect(objections(state.kubeNodes, true)).toEqual([]);
});
