import { expect, test } from '@jest/globals';
import { Secret } from '@taloskit/core';
import { kubeNodeOf } from '../testing/scene.js';
import { surveyAddOns } from './add-on-survey.js';
import { runChecks } from './check.js';
import { checksOf } from './checks.js';

const controlPlane = { name: 'cp', role: 'control-plane', address: '10.1.11.11', via: '203.0.113.1' };
const daemonSet = (name, desired, available) => ({
  apiVersion: 'apps/v1',
  kind: 'DaemonSet',
  metadata: { name, namespace: 'kube-system' },
  status: { desiredNumberScheduled: desired, updatedNumberScheduled: desired, numberAvailable: available },
});

/** Runs one check of a lone control plane that is well, but for the given facts. */
async function verdictOf(name, facts) {
  const { answers = true, endpointAnswers = answers, taint, others = [], essentialsOnly } = facts;
  const { daemonSets = [daemonSet('cilium', 1, 1)], pods = [] } = facts;
  const api = (isUp) => ({
    version: async () => (isUp ? {} : Promise.reject(new Error('It is silent.'))),
    bootstrapManifests: async () => new Secret([{ kind: 'List' }]),
  });
  const fleet = {
    nodes: [controlPlane],
    controlPlanes: [controlPlane],
    talos: () => api(answers),
    endpoints: () => [{ name: controlPlane.via, api: api(endpointAnswers) }],
    kube: async () => ({ list: async ({ kind }) => ({ DaemonSet: daemonSets, Pod: pods })[kind] ?? [] }),
  };
  const taints = taint ? [{ key: taint, effect: 'NoSchedule' }] : [];
  const kubeNodes = [{ ...kubeNodeOf(controlPlane), taints }, ...others];
  const nodes = new Map([['cp', answers ? { reachable: true } : { reachable: false, fault: 'it is silent' }]]);
  const vitals = { nodes, etcdData: ['present'], members: [controlPlane], kubeNodes };
  const checks = checksOf(fleet, { vitals, addOns: () => surveyAddOns(fleet, kubeNodes, {}) }, { essentialsOnly });
  const [{ status, lasting, faults }] = await runChecks(
    checks.filter((check) => check.name === name),
    {},
  );
  return [lasting ? 'lasting' : status, ...faults].join(': ');
}

const [WAY_IN, ENDPOINTS] = ['an endpoint leads to the cluster', 'every Talos endpoint answers'];
const [CNI, ROOM] = ['a CNI runs', 'a Node takes ordinary pods'];
const gone = kubeNodeOf({ name: 'gone', address: '10.1.11.29' }, false);
const uninitialized = 'node.cloudprovider.kubernetes.io/uninitialized';

test.each([
  [WAY_IN, {}, /^ok$/],
  [WAY_IN, { answers: false }, /^skipped$/],
  [ENDPOINTS, {}, /^ok$/],
  [ENDPOINTS, { endpointAnswers: false }, /^failed: the endpoint 203.0.113.1 does not answer/],
  [ENDPOINTS, { answers: false }, /^skipped$/],
  [CNI, {}, /^ok$/],
  [CNI, { daemonSets: [] }, /^skipped$/],
  [CNI, { daemonSets: [daemonSet('cilium', 0, 0)] }, /^failed: .*no pods/],
  [CNI, { daemonSets: [daemonSet('kube-flannel-ds-arm', 0, 0), daemonSet('kube-flannel', 1, 1)] }, /^ok$/],
  [CNI, { daemonSets: [daemonSet('cilium', 2, 1)], others: [gone] }, /^failed: .*leftover Node gone/],
  [ROOM, {}, /^ok$/],
  [ROOM, { taint: 'dedicated' }, /^lasting: .*dedicated/],
  [ROOM, { taint: 'node.kubernetes.io/not-ready', essentialsOnly: true }, /^failed/],
  [ROOM, { taint: 'node.kubernetes.io/disk-pressure' }, /^failed: .*disk-pressure/],
  [ROOM, { taint: uninitialized }, /^failed/],
  [ROOM, { taint: uninitialized, essentialsOnly: true }, /^lasting/],
])('"%s" claims what was seen (%#)', async (name, facts, verdict) => {
  expect(await verdictOf(name, facts)).toMatch(verdict);
});

test.each([
  ['cp', 60, undefined, 'failed: cp: its kubelet has ignored the pod default/web for over 5 minutes'],
  ['cp', 60, '2027-01-01T00:00:00Z', 'ok'],
  ['cp', 0, undefined, 'ok'],
  ['foreign', 60, undefined, 'ok'],
])(
  'a pod that was given to %s %i minutes ago, with the start time %s',
  async (nodeName, minutes, startTime, verdict) => {
    const conditions = [
      { type: 'PodScheduled', lastTransitionTime: new Date(Date.now() - minutes * 60_000).toISOString() },
    ];
    const pod = {
      metadata: { name: 'web', namespace: 'default' },
      spec: { nodeName },
      status: { startTime, conditions },
    };
    expect(await verdictOf('kubelets take up their pods', { pods: [pod] })).toBe(verdict);
  },
);
