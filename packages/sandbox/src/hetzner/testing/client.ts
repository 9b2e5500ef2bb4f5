import { generateKeyPairSync } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import ssh2 from 'ssh2';

export async function until(probe) {
  for (;;) {
    const value = await probe();
    if (value) return value;
    await sleep(5);
  }
}

/** A bare client of the simulated API. */
export function clientOf({ env }, token = env.HCLOUD_TOKEN) {
  async function send(method, path, body?) {
    const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
    const response = await fetch(`${env.HCLOUD_ENDPOINT}${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    return { status: response.status, headers: response.headers, ...(text && JSON.parse(text)) };
  }

  const finished = (action) =>
    until(async () => (await send('GET', `/actions?id=${action.id}`)).actions?.find((x) => x.status !== 'running'));

  /** Sends, waits for every action, and throws if anything fails. */
  async function done(method, path, body?) {
    const answer = await send(method, path, body);
    if (answer.error) throw new Error(`${method} ${path}: ${JSON.stringify(answer.error)}`);
    const actions = method === 'GET' ? [] : [answer.action, answer.actions, answer.next_actions].flat().filter(Boolean);
    for (const action of actions) {
      const { error } = await finished(action);
      if (error) throw new Error(`${action.command}: ${error.code}`);
    }
    return answer;
  }

  return {
    send,
    done,
    finished,
    /** Such as "409 uniqueness_error", or "201" if it was not refused. */
    async refusal(method, path, body?) {
      const { status, error } = await send(method, path, body);
      return `${status} ${error?.code ?? ''}`.trim();
    },
    async create(kind, body) {
      return (await done('POST', `/${kind}s`, body))[kind];
    },
  };
}

export const SUBNET = { type: 'cloud', ip_range: '10.1.11.0/24', network_zone: 'eu-central' };
export const NETWORK = { name: 'net', ip_range: '10.0.0.0/8', subnets: [SUBNET] };
export const SERVER = { name: 'one', server_type: 'cpx22', image: 'debian-13', location: 'nbg1' };
export const PRIVATE = { start_after_create: false, public_net: { enable_ipv4: false, enable_ipv6: false } };
export const BALANCER = { name: 'front', load_balancer_type: 'lb11', location: 'nbg1' };

export const service = (port, checked = port) => ({
  protocol: 'tcp',
  listen_port: port,
  destination_port: port,
  proxyprotocol: false,
  health_check: { protocol: 'tcp', port: checked, interval: 3, timeout: 2, retries: 2 },
});

export const selectorTarget = (selector) => ({ type: 'label_selector', label_selector: { selector } });

export function sshKeyPair() {
  const privateKey = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({
    type: 'sec1',
    format: 'pem',
  });
  const key = ssh2.utils.parseKey(privateKey);
  return { privateKey, publicKey: `${key.type} ${key.getPublicSSH().toString('base64')}` };
}
