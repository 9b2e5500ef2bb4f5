import { expect, test } from '@jest/globals';
import { aws } from '@taloskit/aws';
import * as cluster from '@taloskit/cluster';
import { hcloud } from '@taloskit/hcloud';
import { diskImageUrl, imageFactory, schematicFor } from '@taloskit/image-factory';
import { kubeClient } from '@taloskit/kube-client';
import { networkLayout } from '@taloskit/network-layout';
import { networkZone } from '@taloskit/network-zone';
import { nodePool } from '@taloskit/node-pool';
import { startMoto, startSandbox } from '@taloskit/sandbox';
import * as stores from '@taloskit/secret-store';
import { talosApply } from '@taloskit/talos-apply';
import { maintenanceClient, talosClient } from '@taloskit/talos-client';
import * as config from '@taloskit/talos-config';

const place = { layout: networkLayout(), region: { name: 'nuremberg', id: 1 }, zone: 1 };
const machines = { cluster: 'demo', zone: networkZone(place), controlPlanes: { type: 'cpx22', count: 1 } };
const zone = { pool: nodePool(machines), location: 'nbg1' };
const settings = { cluster: 'demo', talos: { version: 'v1.13.9' }, zones: [zone], endpoint: 'http://127.0.0.1:1' };
const cloud = hcloud(settings);
const dryRun = { dryRun: true };

test.each([
  ['dryRun', () => talosApply({ nodes: [], ...dryRun })],
  ['limits.nodeMS is not a known key; did you mean "nodeMs"?', () => talosApply({ limits: { nodeMS: 1 } })],
  ['dryRun', () => cloud.reserve(dryRun)],
  ['dryRun', () => cloud.apply({}, dryRun)],
  ['dryRun', () => cloud.destroy(dryRun)],
  ['did you mean "deleteVolumes"?', () => cloud.destroy({ deleteVolume: true })],
  ['zones.0.loadbalancer', () => hcloud({ ...settings, zones: [{ ...zone, loadbalancer: false }] })],
  ['did you mean "allowedSources"?', () => aws({ ...settings, zones: [{ ...zone, allowedSource: [] }] })],
  ['did you mean "size"?', () => networkLayout({ sise: 'lg' })],
  ['did you mean "cloud"?', () => networkZone({ ...place, clouds: 2 })],
  ['workers.web.taint ', () => nodePool({ ...machines, workers: { web: { type: 'a', count: 1, taint: [] } } })],
  ['patches.controlplanes', () => config.talosConfig({ patches: { controlplanes: [] } })],
  ['did you mean "certSANs"?', () => config.poolConfig({ certSans: [] })],
  ['mode', () => stores.fileStore({ path: 'a', mode: 0o644 })],
  ['did you mean "recipients"?', () => stores.ageStore({ path: 'a', identityFile: 'b', recipient: 'c' })],
  ['did you mean "namespace"?', () => stores.vaultStore({ path: 'a', nameSpace: 'b' })],
  ['did you mean "kmsKeyId"?', () => stores.secretsManagerStore({ name: 'a', KmsKeyId: 'b' })],
  ['dryRun', () => stores.loadOrCreateSecrets(stores.memoryStore(), dryRun)],
  ['did you mean "url"?', () => imageFactory({ URL: 'http://127.0.0.1:1' })],
  ['did you mean "extensions"?', () => schematicFor({ extension: [] })],
  ['factory', () => diskImageUrl({ factory: 'http://127.0.0.1:1' })],
  ['did you mean "timeScale"?', () => startSandbox({ timescale: 1 })],
  ['port', () => startMoto({ port: 1 })],
  ['dryRun', () => cluster.apply('absent.yaml', dryRun)],
  ['dryRun', () => cluster.destroy('absent.yaml', dryRun)],
  ['infraOnly is an option of apply', () => cluster.replace('absent.yaml', 'node', { infraOnly: true })],
  ['disruptive is an option of apply', () => cluster.etcdRestore('absent.yaml', 'backup', { disruptive: false })],
  ['dryRun', () => cluster.watch('absent.yaml', { ...dryRun, until: AbortSignal.abort() })],
  [
    'recreate is an option of apply',
    () => cluster.watch('absent.yaml', { recreate: true, until: AbortSignal.abort() }),
  ],
  ['did you mean "provider"?', () => cluster.starterFile({ providers: 'aws' })],
  ['did you mean "roles"?', () => config.talosconfig({ role: 'os:reader' })],
  ['did you mean "roles"?', () => config.talosCredentials(undefined, { role: 'os:reader' })],
  ['lifetime ', () => config.kubeconfig({ lifetime: 60 })],
  ['lifetime ', () => config.kubernetesCredentials(undefined, { lifetime: 60 })],
  ['did you mean "hosts"?', () => config.issueCertificate({ host: 'a' })],
  ['keyType', () => config.generateSecrets({ keyType: 'p256' })],
  ['strict', () => config.checkConfig('', { strict: true })],
  ['strict', () => config.patchConfig('', [], { strict: true })],
  ['insecure', () => talosClient({ endpoints: [], insecure: true })],
  ['insecure', () => maintenanceClient({ insecure: true })],
  ['insecure', () => kubeClient({ endpoints: [], insecure: true })],
])('an unknown option is refused before anything is done (%#: %s)', async (message, call) => {
  await expect(Promise.resolve().then(call)).rejects.toMatchObject({
    code: 'invalid-input',
    message: expect.stringContaining(message),
  });
});
