import { afterAll, beforeAll, describe, expect, jest, test } from '@jest/globals';
import { wireguardPort } from '@taloskit/core';
import { describeWithJudges } from '../support/judges.js';
import { LAB_JUDGES, Lab, WEB_SERVER } from '../support/network-lab.js';
import { accelerator } from './accelerator.js';
import { MIRROR } from './cloud-image.js';
import { PATIENCE } from './guest.js';
import { zoneOfGuests } from './zone.js';

jest.setTimeout(3 * PATIENCE * 1000);

const JUDGES = [...LAB_JUDGES, 'debian', 'qemu', 'debugfs', 'dnsmasq'];

function sendDatagram(from: number, to: number, address: string) {
  const send = `const socket = dgram.createSocket('udp4').bind(${from}); socket.send('a', ${to}, '${address}', () => socket.close())`;
  return `'${process.execPath}' -e "${send}"`;
}

describeWithJudges(JUDGES, 'a router and a test client on Debian', () => {
  let machine: string;
  beforeAll(async () => void (machine = await accelerator()));

  describe.each([
    { link: 'is there at power-on', isEarly: true, missingOnce: [] },
    { link: 'comes after cloud-init, and a download fails', isEarly: false, missingOnce: ['nftables.deb'] },
  ])('when the private link $link', ({ isEarly, missingOnce }) => {
    let lab: Lab;
    let zone: Awaited<ReturnType<typeof zoneOfGuests>>;
    beforeAll(async () => {
      lab = new Lab();
      zone = await zoneOfGuests(await lab.start(), { missingOnce });
    });
    afterAll(async () => {
      await lab.close();
      await Promise.all([zone?.router.remove(), zone?.client.remove()]);
    });

    /** What holds once both guests have started. */
    async function boot() {
      const { router, client, node, publicAddress } = zone;
      const guests = [router, client];
      const errors = await Promise.all(
        guests.map((guest) => guest.boot({ accelerator: machine, withPrivateLink: isEarly })),
      );
      expect(errors).toEqual([[], []]);
      await router.until('grep -q 1 /proc/sys/net/ipv4/ip_forward');
      if (!isEarly) for (const guest of guests) guest.plugPrivateLink();

      const seenAs = await client.until(`curl --silent --show-error --max-time 10 http://${MIRROR}/address`);

      // The far end uses a port for each direction, or the second datagram would pass as the answer to the first.
      const port = wireguardPort(node.address);
      const out = await lab.web.counter(`ip saddr ${publicAddress} udp sport ${port}`);
      const back = await node.host.counter('udp dport 51820');
      await node.host.run(`ping -c1 -w${PATIENCE} ${WEB_SERVER}; ${sendDatagram(51820, 4001, WEB_SERVER)}`);
      await lab.web.run(sendDatagram(4002, port, publicAddress));
      // This follows both through the router's queues.
      await node.host.run(`ping -c1 -w${PATIENCE} ${WEB_SERVER}`);
      return { seenAs, wireguard: { out: await out(), in: await back() } };
    }

    const working = () => ({ seenAs: zone.publicAddress, wireguard: { out: 1, in: 1 } });

    test('NAT works after the first boot', async () => {
      expect(await boot()).toEqual(working());
    });

    test('and after a reboot', async () => {
      await Promise.all([zone.router.shutDown(), zone.client.shutDown()]);
      expect(await boot()).toEqual(working());
    });
  });
});
