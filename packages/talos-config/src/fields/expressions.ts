// Fields that hold CEL, and the names that Talos gives each. A name that any release has is allowed for all.
import { celProblem, type Environment } from './cel.js';
import { where } from './field.js';
import { text } from './scalars.js';
import { asText } from './value.js';

const members = (namesByType: Readonly<Record<string, string>>) =>
  Object.fromEntries(
    Object.entries(namesByType).flatMap(([type, names]) => names.split(' ').map((name) => [name, type] as const)),
  );

const objects = {
  disk: members({
    uint: 'size io_size sector_size',
    string: 'model serial modalias wwid uuid bus_path sub_system transport dev_path pretty_size firmware_version',
    bool: 'readonly rotational cdrom',
    unknown: 'secondary_disks symlinks',
  }),
  volume: members({
    uint: 'size io_size sector_size block_size filesystem_block_size probed_size partition_index offset',
    string:
      'name uuid label partition_uuid partition_type partition_label type device_path dev_path parent parent_dev_path pretty_size',
  }),
  link: members({
    uint: 'index link_index master_index flags mtu',
    int: 'type operational_state speed_megabits port duplex',
    string:
      'kind slave_kind queue_disc bus_path pciid driver driver_version firmware_version product product_id vendor vendor_id alias',
    bool: 'link_state',
    unknown:
      'hardware_addr broadcast_addr permanent_addr alt_names vlan veth wireguard bridge_master bond_master vrf_master',
  }),
};

const UNITS = /^([KMGTPE]iB|[kMGTPE]B)$/;
const CLASSES = /^(Besteffort|Burstable|Guaranteed|Podruntime|System)$/;

function expression(result: string, variables: Record<string, RegExp>, functions: Environment['functions'] = {}) {
  const variable = (name: string) => Object.keys(variables).find((type) => variables[type]?.test(name));
  return where<typeof text>({ ...text, merging: 'reset' }, (source) => {
    const message = celProblem(asText(source), { variable, objects, functions, result });
    return message ? [{ path: '', message }] : [];
  });
}

export const diskExpression = expression(
  'bool',
  { disk: /^disk$/, bool: /^system_disk$/, uint: UNITS },
  { glob: 'bool' },
);
export const volumeExpression = expression('bool', { volume: /^volume$/, disk: /^disk$/, uint: UNITS });
export const linkExpression = expression('bool', { link: /^link$/ }, { glob: 'bool', mac: 'string' });
export const oomTrigger = expression(
  'bool',
  {
    double: /^(d_)?memory_(some|full)_(avg(10|60|300)|total)$/,
    unknown: /^((d_)?qos_memory_\w+|time_since_trigger)$/,
    uint: UNITS,
    int: CLASSES,
  },
  { multiply_qos_vectors: 'double' },
);
export const oomRanking = expression('double', {
  unknown: /^(memory_(max|current|peak)|class)$/,
  string: /^path$/,
  uint: UNITS,
  int: CLASSES,
});
