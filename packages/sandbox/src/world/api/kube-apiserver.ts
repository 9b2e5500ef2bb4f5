import { createServer, type Server } from 'node:https';
import type { Socket } from 'node:net';
import type { MachineConfig } from '../config/machine-config.js';
import type { Boot } from '../talos/boot.js';
import { healthyEtcd } from '../talos/etcd-cluster.js';
import type { TalosNode } from '../talos/node.js';
import { apiServerNames, pemOf, serverIdentity } from './certificates.js';
import { activeConfig } from './method.js';

const NO_QUORUM = {
  kind: 'Status',
  apiVersion: 'v1',
  status: 'Failure',
  message: 'etcdserver: request timed out',
  code: 500,
};

function start(node: TalosNode, config: MachineConfig): Server {
  const identity = serverIdentity(config.authority('cluster.ca'), apiServerNames(node, config));
  const ca = config.trusted('cluster').map(pemOf);
  const server = createServer(
    { ...identity, ca, requestCert: true, rejectUnauthorized: false },
    (request, response) => {
      const cluster = node.boot?.steps.done('kube-apiserver') && healthyEtcd(node);
      if (cluster) cluster.kube.handle(request, response);
      else response.writeHead(NO_QUORUM.code, { 'content-type': 'application/json' }).end(JSON.stringify(NO_QUORUM));
    },
  );
  server.keepAliveTimeout = 0;
  return server;
}

export function serveKubernetes(node: TalosNode, boot: Boot, socket: Socket): void {
  const config = activeConfig({ boot });
  try {
    config.derive(`API server ${node.addresses.join()}`, () => start(node, config)).emit('connection', socket);
  } catch {
    // A CA that cannot sign gives no API server.
    socket.destroy();
  }
}
