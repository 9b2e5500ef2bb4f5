import { expect, test } from '@jest/globals';
import { networkAfterBoot } from './cloud-init.js';

function boots(config, platform = 'hcloud') {
  const userData = Buffer.from(`#cloud-config\n${JSON.stringify(config)}`);
  return [true, false].map((firstBoot) => networkAfterBoot({ userData, platform }, { firstBoot }));
}

const router = ({ defer = false, start = 'systemctl enable --now nftables', packages = ['nftables'] }) => ({
  packages,
  write_files: [
    { path: '/etc/nftables.conf', defer, content: 'flush ruleset\n' },
    { path: '/etc/sysctl.d/a.conf', defer, content: 'net.ipv4.ip_forward = 1\n' },
  ],
  runcmd: [start, 'sysctl --system'],
});

test.each([
  ['plain files', {}, 'hcloud', [true, true]],
  ['deferred files', { defer: true }, 'hcloud', [false, false]],
  ['deferred files', { defer: true }, 'aws', [true, true]],
  ['a service that is not enabled', { start: 'systemctl start nftables' }, 'aws', [true, false]],
  ['no package', { packages: [] }, 'aws', [false, false]],
])('a router with %s %j on %s forwards at its first and second boot: %j', (_, options, platform, forwards) => {
  expect(boots(router(options), platform).map(({ ruleset }) => ruleset !== undefined)).toEqual(forwards);
});

const ROUTE = 'ip route replace default via 10.0.0.1';
const service = (script, verb = 'enable --now') => ({
  write_files: [
    { path: '/etc/systemd/system/route.service', content: '[Service]\nExecStart=/bin/sh /etc/route.sh\n' },
    { path: '/etc/route.sh', content: script },
  ],
  runcmd: [`systemctl ${verb} route`],
});
const LOOP = `while true; do\n${ROUTE}\ndone`;

test.each([
  ['bootcmd', { bootcmd: [ROUTE.split(' ')] }, [false, false]],
  ['a service that tries once', service(ROUTE), [false, false]],
  ['a service that keeps trying', service(LOOP), [true, true]],
  ['a service that is only started', service(LOOP, 'start'), [true, false]],
])("on Hetzner's private link, a route from %s", (_, config, hasRoute) => {
  expect(boots(config).map(({ gateway }) => gateway === '10.0.0.1')).toEqual(hasRoute);
});
