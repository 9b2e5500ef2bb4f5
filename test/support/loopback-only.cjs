// Loaded before every test file, and into every Node process that a test starts.
// Simulated clouds hand out addresses that belong to someone else, so a connection to one is a bug to stop here.
const net = require('node:net');

const guarded = Symbol.for('taloskit.loopbackOnly');
// Not all of 127/8: moto hands out Elastic IPs from that range.
const loopback = new Set(['127.0.0.1', '::1', 'localhost']);

if (!net.Socket.prototype[guarded]) {
  const { connect } = net.Socket.prototype;
  net.Socket.prototype[guarded] = true;
  net.Socket.prototype.connect = function (...args) {
    const [first, second] = Array.isArray(args[0]) ? args[0] : args;
    const host = typeof first === 'object' ? first.host : typeof second === 'string' ? second : undefined;
    if (host && !loopback.has(host)) throw new Error(`Tests may connect only to loopback, not to ${host}.`);
    return connect.apply(this, args);
  };
}

if (!process.env.NODE_OPTIONS?.includes(__filename)) {
  // For the packaging tests' npm, which has to reach its registry.
  const forNpm = Object.entries(process.env).filter(([name]) => /^NODE_OPTIONS$|_proxy$/i.test(name));
  for (const name of Object.keys(process.env)) {
    if (/^(HCLOUD_|AWS_|VAULT_|TALOSKIT_(?!JUDGES|TEST_)|TALOSCONFIG$|KUBECONFIG$)|_proxy$/i.test(name)) {
      delete process.env[name];
    }
  }
  Object.assign(process.env, {
    TALOSKIT_TEST_NPM_ENV: JSON.stringify(Object.fromEntries(forNpm)),
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: '/dev/null',
    AWS_SHARED_CREDENTIALS_FILE: '/dev/null',
    NODE_OPTIONS: `${process.env.NODE_OPTIONS ?? ''} --require ${JSON.stringify(__filename)}`,
  });
}
