import type { Role } from '@taloskit/core';
import { documentOf, type ConfigDocument } from '../documents/config.js';
import { MAIN } from '../fields/table.js';
import type { Mapping } from '../fields/value.js';
import { COMPONENTS, type KubernetesComponent } from '../live/images.js';
import type { SecretsBundle } from '../secrets/index.js';

export interface BaseOptions {
  readonly secrets: SecretsBundle;
  readonly cluster: string;
  readonly endpoint: { readonly url: string; readonly host: string };
  readonly contract: number;
  readonly kubernetesVersion: string;
}

/** From this contract on, the hostname is a document of its own. */
export const FIRST_MULTI_DOCUMENT = 12;

const POD_SECURITY = {
  apiVersion: 'pod-security.admission.config.k8s.io/v1alpha1',
  kind: 'PodSecurityConfiguration',
  defaults: {
    audit: 'restricted',
    'audit-version': 'latest',
    enforce: 'baseline',
    'enforce-version': 'latest',
    warn: 'restricted',
    'warn-version': 'latest',
  },
  exemptions: { namespaces: ['kube-system'], runtimeClasses: [], usernames: [] },
};

/** What `talosctl gen config` writes, apart from the install disk and image. */
export function baseDocuments(role: Role, options: BaseOptions): ConfigDocument[] {
  const { cluster: identity, secrets, trustdinfo, certs } = options.secrets.reveal();
  const isControlPlane = role === 'control-plane';
  const early = options.contract < FIRST_MULTI_DOCUMENT;
  const authority = ({ crt, key }: { crt: string; key: string }): Mapping => (isControlPlane ? { crt, key } : { crt });
  const image = (component: KubernetesComponent) => `${COMPONENTS[component].repository}:${options.kubernetesVersion}`;

  const machine: Mapping = {
    type: isControlPlane ? 'controlplane' : 'worker',
    token: trustdinfo.token,
    ca: authority(certs.os),
    kubelet: { image: image('kubelet'), defaultRuntimeSeccompProfileEnabled: true, disableManifestsDirectory: true },
    ...(options.contract < 13 && { network: {} }),
    install: { wipe: false, ...(!early && { grubUseUKICmdline: true }) },
    features: {
      ...(early && { rbac: true, stableHostname: true, apidCheckExtKeyUsage: true }),
      diskQuotaSupport: true,
      kubePrism: { enabled: true, port: 7445 },
      hostDNS: { enabled: true, forwardKubeDNSToHost: true },
    },
    ...(isControlPlane && { nodeLabels: { 'node.kubernetes.io/exclude-from-external-load-balancers': '' } }),
  };
  const controlPlane: Mapping = {
    aescbcEncryptionSecret: secrets.aescbcencryptionsecret,
    secretboxEncryptionSecret: secrets.secretboxencryptionsecret,
    aggregatorCA: authority(certs.k8saggregator),
    serviceAccount: { key: certs.k8sserviceaccount.key },
    apiServer: {
      image: image('apiServer'),
      ...(early && { certSANs: [options.endpoint.host], disablePodSecurityPolicy: true }),
      admissionControl: [{ name: 'PodSecurity', configuration: POD_SECURITY }],
      auditPolicy: { apiVersion: 'audit.k8s.io/v1', kind: 'Policy', rules: [{ level: 'Metadata' }] },
    },
    controllerManager: { image: image('controllerManager') },
    proxy: { image: image('proxy') },
    scheduler: { image: image('scheduler') },
    etcd: { ca: authority(certs.etcd) },
  };
  const cluster: Mapping = {
    id: identity.id,
    secret: identity.secret,
    controlPlane: { endpoint: options.endpoint.url },
    clusterName: options.cluster,
    network: { dnsDomain: 'cluster.local', podSubnets: ['10.244.0.0/16'], serviceSubnets: ['10.96.0.0/12'] },
    token: secrets.bootstraptoken,
    ca: authority(certs.k8s),
    discovery: { enabled: true, registries: { kubernetes: { disabled: true } } },
    ...(isControlPlane && controlPlane),
  };
  const main = documentOf(MAIN, { version: 'v1alpha1', debug: false, persist: true, machine, cluster });
  return early ? [main] : [main, documentOf('HostnameConfig', { auto: 'stable' })];
}
