/** A rehearsal asks for a loopback URL. The service is called in process, so nothing connects to it. */
export const ENDPOINT = 'http://127.0.0.1:1';

/** The API of an imaginary cloud: one table of labelled items, whose servers are hosts of a sandbox's world. */
export function acmeService(world) {
  const items = new Map();
  const hosts = new Map();
  let lastId = 0;

  const list = (kind) => [...items.values()].filter((item) => !kind || item.kind === kind);
  const hostAt = (address) => [...hosts.values()].find(({ spec }) => spec.publicAddress() === address);
  world.addEdge({
    targets: ({ host, port }) => [hostAt(host)].filter((it) => it?.listens(port)),
    connect({ host, port }, socket) {
      hostAt(host)?.connect(port, socket);
      return hostAt(host) !== undefined;
    },
  });

  function boot({ id, name, network, privateIp, publicIp, image, userData }) {
    const attachment = {
      network,
      address: privateIp,
      gateway: privateIp.replace(/\d+$/, '1'),
      defaultRouteByDhcp: true,
    };
    const host = world.addHost({
      id,
      name,
      // Of the world's platforms, the one with a single interface and user data served as it is.
      platform: 'aws',
      architecture: 'amd64',
      disk: { system: 'talos', ...image },
      userData: Buffer.from(userData),
      attachment: () => attachment,
      publicAddress: () => publicIp,
      admits: () => true,
    });
    hosts.set(id, host);
    world.onPowerOff(host, () => (items.get(id).running = false));
    host.powerOn(0);
  }

  return {
    list,

    /** Undefined if the name is taken. */
    create(request) {
      if (list(request.kind).some(({ name }) => name === request.name)) return undefined;
      const item = { ...request, id: String(++lastId) };
      if (item.kind === 'address') item.ip = `203.0.113.${lastId}`;
      if (item.kind === 'server') item.running = true;
      items.set(item.id, item);
      if (item.kind === 'server') boot(item);
      return item;
    },

    /** False if it is gone. */
    update: (id, changes) => items.has(id) && Boolean(Object.assign(items.get(id), changes)),

    remove(id) {
      const { name, ip } = items.get(id) ?? {};
      const user = list('server').find(({ network, publicIp }) => network === id || publicIp === ip);
      if (user) throw new Error(`${name} is in use by ${user.name}.`);
      hosts.get(id)?.remove();
      hosts.delete(id);
      items.delete(id);
    },
  };
}
