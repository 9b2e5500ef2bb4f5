// Two Kubernetes APIs on loopback, both started from one cluster's own certificate authorities.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { openSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer as createHttpsServer } from 'node:https';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { waitFor } from '@taloskit/core';
import { kubeClient } from '@taloskit/kube-client';
import { issueCertificate, kubeconfig, kubernetesCredentials } from '@taloskit/talos-config';
import { Clock } from '../../packages/sandbox/src/clock.js';
import { KubeCluster } from '../../packages/sandbox/src/kubernetes/index.js';
import { Traffic } from '../../packages/sandbox/src/traffic.js';
import { judge } from '../support/judges.js';

const HOST = '127.0.0.1';

const serving = (ca) =>
  issueCertificate({ ca, usage: ['server', 'client'], hosts: [HOST], subject: { commonName: HOST } });

export async function startSimulated(secrets) {
  const [clock, traffic] = [new Clock(0.005), new Traffic()];
  const cluster = new KubeCluster({ clock, traffic });
  const { ca, crt, key } = serving(secrets.reveal().certs.k8s);
  const tls = { ca, cert: crt, key: key.reveal(), requestCert: true, rejectUnauthorized: false };
  const server = createHttpsServer(tls, (request, response) => cluster.handle(request, response)).listen(0, HOST);
  await once(server, 'listening');
  const stop = async () => {
    cluster.close();
    server.close().closeAllConnections();
  };
  return { endpoint: `${HOST}:${server.address().port}`, cluster, traffic, stop };
}

export async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, HOST));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

export async function startReal(secrets, folder) {
  const { certs } = secrets.reveal();
  const save = (name, text) => {
    writeFileSync(join(folder, name), text, { mode: 0o600 });
    return join(folder, name);
  };
  const files = (name, { ca, crt, key }) => ({
    ca: save(`${name}-ca.crt`, ca),
    crt: save(`${name}.crt`, crt),
    key: save(`${name}.key`, key.reveal()),
  });
  const [etcd, api] = [files('etcd', serving(certs.etcd)), files('api', serving(certs.k8s))];
  const accountKey = save('account.key', Buffer.from(certs.k8sserviceaccount.key, 'base64'));
  const [clientPort, peerPort, apiPort] = await freePorts(3);
  const [etcdUrl, peerUrl, endpoint] = [
    `https://${HOST}:${clientPort}`,
    `http://${HOST}:${peerPort}`,
    `${HOST}:${apiPort}`,
  ];

  const children = [];
  const run = (name, flags) => {
    const log = openSync(join(folder, `${name}.log`), 'w');
    const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
    const child = spawn(judge(name), args, { env: { HOME: folder }, stdio: ['ignore', log, log] });
    children.push({ name, child, exited: once(child, 'exit') });
  };
  // A graceful stop takes the API server a minute.
  const stop = () => Promise.all(children.map(({ child, exited }) => (child.kill('SIGKILL'), exited)));

  run('etcd', {
    name: 'only',
    'data-dir': join(folder, 'etcd'),
    'listen-client-urls': etcdUrl,
    'advertise-client-urls': etcdUrl,
    'listen-peer-urls': peerUrl,
    'initial-advertise-peer-urls': peerUrl,
    'initial-cluster': `only=${peerUrl}`,
    'cert-file': etcd.crt,
    'key-file': etcd.key,
    'trusted-ca-file': etcd.ca,
    'client-cert-auth': true,
    'unsafe-no-fsync': true,
  });
  run('kube-apiserver', {
    'bind-address': HOST,
    'advertise-address': HOST,
    'endpoint-reconciler-type': 'none',
    'secure-port': apiPort,
    'etcd-servers': etcdUrl,
    'etcd-cafile': etcd.ca,
    'etcd-certfile': etcd.crt,
    'etcd-keyfile': etcd.key,
    'tls-cert-file': api.crt,
    'tls-private-key-file': api.key,
    'client-ca-file': api.ca,
    'anonymous-auth': false,
    'service-account-key-file': accountKey,
    'service-account-signing-key-file': accountKey,
    'service-account-issuer': `https://${endpoint}`,
    'service-cluster-ip-range': '10.16.0.0/24',
    'authorization-mode': 'Node,RBAC',
    'disable-admission-plugins': 'ServiceAccount',
    // Due for removal in 1.37.
    'runtime-config': 'networking.k8s.io/v1beta1=true',
  });

  const kube = kubeClient({ endpoints: [endpoint], credentials: kubernetesCredentials(secrets) });
  const ready = () => {
    const dead = children.find(({ child }) => child.exitCode !== null);
    if (dead)
      throw new Error(`${dead.name} stopped: ${readFileSync(join(folder, `${dead.name}.log`), 'utf8').slice(-2000)}`);
    return kube.ready();
  };
  try {
    await waitFor('kube-apiserver', ready, { timeoutMs: 110_000, intervalMs: 200, hint: `See the logs in ${folder}.` });
  } catch (error) {
    await stop();
    throw error;
  } finally {
    kube.close();
  }
  run('kube-controller-manager', {
    kubeconfig: save('manager.yaml', kubeconfig({ secrets, cluster: 'demo', server: `https://${endpoint}` }).reveal()),
    controllers: 'disruption,namespace,pvc-protection',
    'leader-elect': false,
    'secure-port': 0,
  });
  return { endpoint, stop };
}
