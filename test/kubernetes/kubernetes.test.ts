// The same cases run on the sandbox and on real Kubernetes. Where the two differ, the real one is right.
import { describe, expect, test } from '@jest/globals';
import { readYaml } from '@taloskit/core';
import {
  applyManifests,
  checkRemovedApis,
  planManifests,
  readManifests,
} from '../../packages/talos-apply/src/kubernetes/index.js';
import { describeWithJudges } from '../support/judges.js';
import { apiCases } from './api-cases.js';
import { bootstrapCases } from './bootstrap-cases.js';
import { manifestCases } from './manifest-cases.js';
import { nodeCases } from './node-cases.js';
import { pruningCases } from './pruning-cases.js';
import { until, useRig } from './rig.js';
import { freePorts, startReal, startSimulated } from './servers.js';

function sharedCases(rig) {
  describe('the API', () => apiCases(rig));
  describe('nodes', () => nodeCases(rig));
  describe('manifests', () => {
    const user = manifestCases(rig);
    pruningCases(rig, user);
    bootstrapCases(rig, user);
  });
  test('a new cluster uses no API that is to be removed', async () => {
    expect(await checkRemovedApis(rig.kube, 'v1.99.0')).toEqual([]);
  });
}

describeWithJudges(['kubectl'], 'the sandbox', () => sharedCases(useRig(startSimulated)));

describeWithJudges(['kubectl', 'etcd', 'kube-apiserver', 'kube-controller-manager'], 'real Kubernetes', () => {
  const rig = useRig(startReal);
  sharedCases(rig);

  // The sandbox serves no beta API and calls no webhook.
  test('an object written through a beta API stands in the way of the release that removes it', async () => {
    const spec = { cidrs: ['10.17.0.0/24'] };
    await rig.put({ apiVersion: 'networking.k8s.io/v1beta1', kind: 'ServiceCIDR', metadata: { name: 'extra' }, spec });

    expect(await checkRemovedApis(rig.kube, 'v1.36.9')).toEqual([]);
    for (const version of ['v1.37.0', 'v1.37.0-rc.1'])
      expect(await checkRemovedApis(rig.kube, version)).toEqual(['ServiceCIDR in networking.k8s.io/v1beta1 (extra)']);
  });

  test('a webhook goes in after the objects it guards, and does not hold up a plan while it is down', async () => {
    const [port] = await freePorts(1);
    const webhook = {
      name: 'guard.addon.example',
      admissionReviewVersions: ['v1'],
      sideEffects: 'None',
      clientConfig: { url: `https://127.0.0.1:${port}` },
      namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': rig.ns } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['*'], resources: ['configmaps'] }],
    };
    const type = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
    const items = [
      { ...type, metadata: { name: 'guard' }, webhooks: [webhook] },
      { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'guarded', namespace: rig.ns } },
    ];
    const manifests = readManifests([readYaml(JSON.stringify({ kind: 'List', items }))]);
    await applyManifests(rig.kube, manifests);

    const change = await until('the webhook', async () => (await planManifests(rig.kube, manifests)).changes[0]);

    expect(change).toMatchObject({ kind: 'ConfigMap', summary: 'cannot be previewed yet' });
  });
});
