import { join } from 'node:path';
import { routerCloudInit, testClientCloudInit } from '@taloskit/cloud-kit';
import { judge } from '../support/judges.js';
import { PRIVATE_MTU, UPSTREAM, WEB_SERVER, type Host, type Lab } from '../support/network-lab.js';
import { MIRROR } from './cloud-image.js';
import { Guest } from './guest.js';

const GATEWAY = '10.0.0.1';
const ROUTER = {
  public: { name: 'eth0', mac: '96:00:00:00:00:01' },
  private: { name: 'enp7s0', mac: '86:00:00:00:00:01' },
};
const CLIENT = { private: { name: 'eth0', mac: '86:00:00:00:00:02' } };

/** It reads no file of this machine's, and passes no question on. */
function dnsmasq(host: Host, options: string[]): Promise<string> {
  const own = '--conf-file=/dev/null --no-resolv --no-hosts --leasefile-ro --pid-file= --log-facility=/run/dnsmasq.log';
  return host.run(`${judge('dnsmasq')} ${own} --user=root --no-ping --dhcp-authoritative ${options.join(' ')}`);
}

/** A Hetzner zone whose router and test client are guests, with our user data. Its one node is a plain host. */
export async function zoneOfGuests(lab: Lab, { missingOnce }: { missingOnce: string[] }) {
  const { cidr, publicAddress, routerAddress, router, gateway, nodes } = await lab.hetzner(1);
  const [node, client] = nodes;

  const web = [process.execPath, join(import.meta.dirname, 'web-server.js'), join(judge('debian'), 'mirror')];
  await lab.web.run(`${[...web, ...missingOnce].map((word) => `'${word}'`).join(' ')} >/dev/null 2>&1 &`);
  await dnsmasq(lab.web, [
    `--host-record=${MIRROR},${WEB_SERVER} --local=/test/ --dhcp-range=${publicAddress},${publicAddress}`,
    `--dhcp-option=option:router,${UPSTREAM} --dhcp-option=option:dns-server,${WEB_SERVER}`,
  ]);
  // A /32 and a route to the network, but no default route and no resolvers.
  await dnsmasq(gateway, [
    `--port=0 --dhcp-range=${GATEWAY},static,255.0.0.0`,
    `--dhcp-host=${ROUTER.private.mac},${routerAddress} --dhcp-host=${CLIENT.private.mac},${client.address}`,
    `--dhcp-option=option:netmask,255.255.255.255 --dhcp-option=option:router --dhcp-option=option:mtu,${PRIVATE_MTU.hetzner}`,
    `--dhcp-option=option:classless-static-route,${GATEWAY}/32,0.0.0.0,10.0.0.0/8,${GATEWAY}`,
  ]);

  const clientData = testClientCloudInit({ gateway: GATEWAY, nameservers: [WEB_SERVER] });
  return {
    publicAddress,
    node,
    router: await Guest.create(router, ROUTER, routerCloudInit(cidr)),
    client: await Guest.create(client.host, CLIENT, clientData),
  };
}
