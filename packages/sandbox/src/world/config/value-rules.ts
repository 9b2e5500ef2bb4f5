// Values that decode, and that Talos still refuses.
import { listAt, textAt, type Data } from '../data.js';
import type { MachineConfig } from './machine-config.js';

function* loggingFaults(config: MachineConfig): Generator<string> {
  for (const destination of config.list('machine.logging.destinations')) {
    if (!/^(tcp|udp):\/\/[^/]/i.test(textAt(destination, 'endpoint') ?? '')) {
      yield 'machine.logging: logs go only to a tcp:// or udp:// host';
    }
    if (textAt(destination, 'format') !== 'json_lines') yield 'machine.logging: the only format is json_lines';
  }
}

function* mirrorFaults(mirror: Data): Generator<string> {
  for (const endpoint of listAt(mirror, 'endpoints')) {
    if (!/^https?:/i.test(textAt(endpoint, 'url') ?? '')) yield 'RegistryMirrorConfig: a URL needs http or https';
  }
}

function* userVolumeFaults(volume: Data): Generator<string> {
  const type = textAt(volume, 'volumeType') ?? 'partition';
  const has = (path: string) => textAt(volume, `provisioning.${path}`) !== undefined;
  if (type !== 'directory' && !has('diskSelector.match')) yield `UserVolumeConfig: a ${type} needs a disk selector`;
  if (type === 'partition' && !has('minSize') && !has('maxSize')) {
    yield 'UserVolumeConfig: a partition needs minSize or maxSize';
  }
}

export function* valueFaults(config: MachineConfig): Generator<string> {
  yield* loggingFaults(config);
  for (const document of config.documents) {
    if (document.kind === 'RegistryMirrorConfig') yield* mirrorFaults(document);
    if (document.kind === 'UserVolumeConfig') yield* userVolumeFaults(document);
  }
}
