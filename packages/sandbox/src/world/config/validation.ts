import { isIP } from 'node:net';
import { isDeepStrictEqual } from 'node:util';
import { union } from 'es-toolkit/array/union';
import { at, isData, textAt, textsAt } from '../data.js';
import { MachineConfig, STATIC_PODS, type Component } from './machine-config.js';
import { valueFaults } from './value-rules.js';
import { minorOf, runsKubernetes, tagOf } from './versions.js';
import { CONTROL_PLANE_KINDS, FIELDS, KINDS, LIVE_FIELDS, PEM_FIELDS, REQUIRED, SUPERSEDED } from './known-fields.js';

function keysAt(config: MachineConfig, path: string): string[] {
  const section = at(config.v1alpha1, path);
  return isData(section) ? Object.keys(section) : [];
}

function* decodingFaults(config: MachineConfig, minor: number): Generator<string> {
  const seen = new Set<string>();
  for (const document of config.documents) {
    const kind = textAt(document, 'kind');
    const identity = `${kind ?? 'v1alpha1'}/${textAt(document, 'name') ?? ''}`;
    if (seen.has(identity)) yield `duplicate document ${identity} is not allowed`;
    seen.add(identity);
    if (kind === undefined) continue;
    const known = minor >= (KINDS.get(/^(.+)Config$/.exec(kind)?.[1] ?? '') ?? Infinity);
    if (!known || document.apiVersion !== 'v1alpha1') yield `"${kind}" is not registered`;
  }
  for (const key of Object.keys(config.v1alpha1 ?? {})) {
    if (!['version', 'debug', 'persist', 'machine', 'cluster'].includes(key)) yield `unknown key ${key}`;
  }
  for (const [path, fields] of Object.entries(FIELDS)) {
    for (const key of keysAt(config, path)) {
      if (minor < (fields.get(key) ?? Infinity)) yield `unknown key ${path}.${key}`;
    }
  }
}

function* roleFaults(config: MachineConfig): Generator<string> {
  if (config.field('version') !== 'v1alpha1') yield 'unknown config version';
  if (!config.controlPlane && config.field('machine.type') !== 'worker') yield 'unknown machine type';
  if (config.trusted('machine').length === 0) yield 'machine.ca is missing, and no other CA is accepted';
  if (!URL.canParse(config.field('cluster.controlPlane.endpoint') ?? '')) yield 'the cluster endpoint is no URL';
  if (config.controlPlane) {
    if (!config.field('machine.ca.key')) yield 'a control plane needs machine.ca.key';
    const encrypts = config.document('KubeEtcdEncryptionConfig') ?? config.field('cluster.secretboxEncryptionSecret');
    if (config.document('KubeAPIServerCAConfig') && !encrypts && !config.field('cluster.aescbcEncryptionSecret')) {
      yield 'a control plane needs a key for etcd encryption';
    }
    return;
  }
  for (const kind of CONTROL_PLANE_KINDS) {
    if (config.document(kind)) yield `a worker cannot have ${kind}`;
  }
  if (at(config.v1alpha1, 'cluster.etcd')) yield 'a worker cannot have cluster.etcd';
  for (const path of ['machine.ca.key', 'cluster.ca.key']) {
    if (textAt(config.v1alpha1, path)) yield `a worker cannot have ${path}`;
  }
}

function* documentFaults(config: MachineConfig): Generator<string> {
  const superseded = { ...SUPERSEDED };
  if (at(config.document('ResolverConfig'), 'hostDNS')) {
    superseded.ResolverConfig = [...(SUPERSEDED.ResolverConfig ?? []), 'machine.features.hostDNS'];
  }
  for (const [kind, paths] of Object.entries(superseded)) {
    for (const path of config.document(kind) ? paths : []) {
      if (at(config.v1alpha1, path)) yield `${kind} conflicts with .${path}`;
    }
  }
  for (const [kind, paths] of Object.entries(REQUIRED)) {
    const document = config.document(kind);
    for (const path of document ? paths : []) if (!at(document, path)) yield `${kind}: ${path} is required`;
  }
  for (const [kind, path] of PEM_FIELDS) {
    const texts = [at(config.document(kind), path) ?? []].flat();
    if (!texts.every((text) => typeof text === 'string' && text.includes('-----BEGIN ')))
      yield `${kind}: ${path} is not PEM`;
  }
}

function* networkFaults(config: MachineConfig): Generator<string> {
  const naming = config.document('HostnameConfig');
  if (textAt(naming, 'hostname') && (textAt(naming, 'auto') ?? 'off') !== 'off') {
    yield 'HostnameConfig: a hostname needs auto to be off';
  }
  if (config.kubeSpan && !config.flag('cluster.discovery.enabled')) {
    yield 'KubeSpan needs cluster.discovery';
  }
  for (const endpoint of textsAt(config.document('KubeSpanEndpointsConfig'), 'extraAnnouncedEndpoints')) {
    const host = /^\[?(.+?)\]?:\d+$/.exec(endpoint)?.[1];
    if (!isIP(host ?? '')) yield `announced endpoint "${endpoint}" is not an address and port`;
  }
}

export function kubernetesErrors(config: MachineConfig, version: string): string[] {
  const components: Component[] = ['kubelet', ...(config.controlPlane ? STATIC_PODS : [])];
  return components
    .map((component) => ({ component, tag: tagOf(config.image(component, version)) }))
    .filter(({ tag }) => !runsKubernetes(version, tag))
    .map(({ component, tag }) => `${component}: Kubernetes ${tag} is not supported by Talos ${version}`);
}

/** Why a node of this version refuses the config. A config without a v1alpha1 document is partial, not invalid. */
export function configErrors(config: MachineConfig, version: string): string[] {
  const minor = minorOf(version);
  return [
    ...decodingFaults(config, minor),
    ...valueFaults(config),
    ...(config.main ? [...roleFaults(config), ...documentFaults(config), ...networkFaults(config)] : []),
    ...(config.main && minor >= 11 ? kubernetesErrors(config, version) : []),
  ];
}

export function loadConfig(text: string, version: string): MachineConfig {
  const config = new MachineConfig(text);
  const faults = configErrors(config, version);
  if (faults.length > 0) throw new Error(`configuration validation failed: ${faults.join('; ')}`);
  return config;
}

/** The changed fields that take effect only at boot. */
export function rebootFields(from: MachineConfig, to: MachineConfig): string[] {
  return Object.entries(LIVE_FIELDS).flatMap(([section, live]) =>
    union(keysAt(from, section), keysAt(to, section))
      .filter((key) => !live.includes(key))
      .map((key) => `${section}.${key}`)
      .filter((path) => !isDeepStrictEqual(at(from.v1alpha1, path), at(to.v1alpha1, path))),
  );
}
