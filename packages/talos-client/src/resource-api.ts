import { Secret, TaloskitError, isRecord, type CallOptions } from '@taloskit/core';
import { parse } from 'yaml';
import { badReply } from './errors.js';
import { MachineConfigSpec } from './generated/config.js';
import { StateService, type Resource as WireResource } from './generated/cosi.js';
import { MachineStatusSpec } from './generated/runtime.js';
import type { MachineStage, Resource, ResourceApi, ResourceKind } from './node-api.js';
import type { NodeCalls } from './node-calls.js';

const CONFIGS = { namespace: 'config', type: 'MachineConfigs.config.talos.dev' };
const MACHINE_STATUS = { namespace: 'runtime', type: 'MachineStatuses.runtime.talos.dev', id: 'machine' };
const NODE_NAME = { namespace: 'k8s', type: 'Nodenames.kubernetes.talos.dev', id: 'nodename' };
const EXTENSIONS = { namespace: 'runtime', type: 'ExtensionStatuses.runtime.talos.dev' };
const MANIFESTS = { namespace: 'controlplane', type: 'Manifests.kubernetes.talos.dev' };

/** In the order of their numbers on the wire. */
const STAGES: readonly MachineStage[] = [
  'unknown',
  'booting',
  'installing',
  'maintenance',
  'running',
  'rebooting',
  'shutting-down',
  'resetting',
  'upgrading',
];

export function resourceApi(calls: NodeCalls): ResourceApi {
  async function get({ namespace, type, id }: ResourceKind & { id: string }, options?: CallOptions) {
    try {
      const [reply] = await calls.stream(StateService.get, { namespace, type, id }, options);
      return calls.required(reply?.resource, type);
    } catch (error) {
      if (error instanceof TaloskitError && error.serviceCode === 'NOT_FOUND') return undefined;
      throw error;
    }
  }

  function fromYaml({ metadata, spec }: WireResource): Resource {
    const { id, version, type } = calls.required(metadata, "a resource's metadata");
    try {
      return { id, version, spec: new Secret<unknown>(parse(spec?.yamlSpec ?? '', { logLevel: 'error' })) };
    } catch {
      // The parser's own error quotes the text.
      throw badReply(calls.name, `${type} "${id}" as YAML that cannot be read`);
    }
  }

  const getResource: ResourceApi['getResource'] = async (name, options) => {
    const resource = await get(name, options);
    return resource && fromYaml(resource);
  };

  const listResources: ResourceApi['listResources'] = async ({ namespace, type }, options) => {
    const replies = await calls.stream(StateService.list, { namespace, type }, options);
    return replies.map(({ resource }) => fromYaml(calls.required(resource, type)));
  };

  return {
    getResource,
    listResources,

    async machineConfig(which, options) {
      const resource = await get({ ...CONFIGS, id: which === 'active' ? 'v1alpha1' : 'persistent' }, options);
      if (!resource) return undefined;
      // Not the YAML form, whose shape changes in Talos 1.12.
      const { yamlMarshalled } = MachineConfigSpec.decode(calls.required(resource.spec, 'its config').protoSpec);
      return new Secret(Buffer.from(yamlMarshalled).toString());
    },

    async machineStatus(options) {
      const spec = (await get(MACHINE_STATUS, options))?.spec;
      const { stage, status } = spec ? MachineStatusSpec.decode(spec.protoSpec) : MachineStatusSpec.create();
      return { stage: STAGES[stage] ?? 'unknown', ready: status?.ready ?? false, unmet: status?.unmetConditions ?? [] };
    },

    async nodeName(options) {
      return textAt((await getResource(NODE_NAME, options))?.spec.reveal(), 'nodename');
    },

    async schematicId(options) {
      const extensions = (await listResources(EXTENSIONS, options)).map(({ spec }) => spec.reveal());
      const schematic = extensions.find((extension) => textAt(extension, 'metadata', 'name') === 'schematic');
      return textAt(schematic, 'metadata', 'version');
    },

    async bootstrapManifests(options) {
      const manifests = await listResources(MANIFESTS, options);
      return new Secret<object[]>(manifests.flatMap(({ spec }) => spec.reveal()).filter(isRecord));
    },
  };
}

function textAt(data: unknown, ...keys: string[]): string | undefined {
  const value = keys.reduce((parent, key) => (isRecord(parent) ? parent[key] : undefined), data);
  return typeof value === 'string' ? value : undefined;
}
