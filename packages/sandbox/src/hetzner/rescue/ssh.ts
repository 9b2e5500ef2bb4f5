import { generateKeyPairSync } from 'node:crypto';
import type { Socket } from 'node:net';
import ssh2, { type AuthContext, type ServerChannel } from 'ssh2';
import type { ImageFactory } from '../../image-factory.js';
import { insertDisk, shutDown, talosArchitecture } from '../machines.js';
import type { Rescue, Server } from '../model.js';
import type { Project } from '../project.js';
import { interpret, type Data } from './shell.js';

const DOWNLOAD_SECONDS = 30;

interface Machine {
  readonly project: Project;
  readonly factory: ImageFactory;
  readonly server: Server;
}

function isAuthorized(context: AuthContext, { publicKeys }: Rescue): boolean {
  if (context.method !== 'publickey' || context.username !== 'root') return false;
  const { key: offered, blob, signature, hashAlgo } = context;
  return publicKeys.some((text) => {
    const key = ssh2.utils.parseKey(text);
    if (key instanceof Error || !key.getPublicSSH().equals(offered.data)) return false;
    // A client first asks, unsigned, whether the key would do. On a fault `verify` returns an error, which is truthy.
    return !signature || !blob || (key.verify(blob, signature, hashAlgo) as unknown) === true;
  });
}

function diskFrom(data: Data, server: Server): Server['disk'] {
  if (data === 'other' || data.compression || data.platform !== 'hcloud') return undefined;
  const { version, schematic, architecture } = data;
  return architecture === talosArchitecture(server) ? { system: 'talos', version, schematic } : undefined;
}

function execute({ project, factory, server }: Machine, command: string, channel: ServerChannel): void {
  const { rescue } = server;
  const effects: (() => void)[] = [];
  let seconds = 0;
  const { status, errors } = interpret(command, {
    download(url) {
      const image = server.addresses.ipv4 && factory.image(url);
      if (image) seconds += DOWNLOAD_SECONDS;
      return project.settings.failDownloads ? 'broken' : (image ?? 'missing');
    },
    writeDisk: (data) => effects.push(() => insertDisk(project, server, diskFrom(data, server))),
    powerOff: () => effects.push(() => shutDown(project, server)),
  });
  // A command whose session ends early leaves the disk half written.
  if (seconds > 0 && effects.length > 0) insertDisk(project, server, undefined);
  const cancel = project.clock.after(seconds, () => {
    if (server.rescue !== rescue) return;
    server.earliestSeconds += seconds;
    for (const effect of effects) effect();
    for (const error of errors) channel.stderr.write(`${error}\n`);
    channel.exit(status);
    channel.end();
  });
  channel.on('close', cancel).resume();
}

export function serveRescue(machine: Machine, socket: Socket): void {
  const { rescue } = machine.server;
  if (!rescue || socket.destroyed) return void socket.destroy();
  rescue.sessions.add(socket);
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const daemon = new ssh2.Server({ hostKeys: [privateKey.export({ type: 'sec1', format: 'pem' })] }, (client) => {
    client.on('error', () => socket.destroy());
    client.on('authentication', (context) => {
      if (isAuthorized(context, rescue)) context.accept();
      else context.reject(['publickey']);
    });
    client.on('session', (accept) => {
      accept().on('exec', (start, _refuse, { command }) => execute(machine, command, start()));
    });
  });
  daemon.injectSocket(socket);
}
