import { PORTS, checkOptions, wireguardPort } from '@taloskit/core';
import { FOLDER, cloudConfig, install } from './cloud-config.js';

const LAST_HOST = 254;
/** What fits the internet's MTU of 1500. On AWS the route's own MTU is 9001. The kernel only ever lowers a size. */
const LARGEST_SEGMENT = 1460;
// Handshakes to other zones' private addresses would look like a network scan, and the last holds the router's metadata.
const NOT_ON_THE_INTERNET = ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16', '169.254.0.0/16'];

/** The UDP ports that a router's firewall must admit. */
export const ROUTER_PORTS = { first: wireguardPort('.1'), last: wireguardPort(`.${LAST_HOST}`) } as const;

/**
 * NAT for a zone's /24, with a fixed WireGuard port for every possible host, so that scaling never changes it.
 * It names no interface: a Hetzner router has two and an AWS router one, and their names vary.
 * The router itself answers only ICMP, DHCP and SSH from `sshSources`, even if the cloud's firewall is taken off.
 */
function routerRuleset(cidr: string, sshSources: string): string {
  const prefix = cidr.slice(0, cidr.lastIndexOf('.'));
  const hosts = Array.from({ length: LAST_HOST }, (_, index) => `${prefix}.${index + 1}`);
  return `flush ruleset
table ip taloskit {
  map host_of_port {
    type inet_service : ipv4_addr
    elements = { ${hosts.map((host) => `${wireguardPort(host)} : ${host}`).join(', ')} }
  }
  map port_of_host {
    type ipv4_addr : inet_service
    elements = { ${hosts.map((host) => `${host} : ${wireguardPort(host)}`).join(', ')} }
  }
  chain prerouting {
    type nat hook prerouting priority dstnat;
    ip saddr != ${cidr} fib daddr type local udp dport ${ROUTER_PORTS.first}-${ROUTER_PORTS.last} dnat to udp dport map @host_of_port : ${PORTS.wireguard}
  }
  chain postrouting {
    type nat hook postrouting priority srcnat;
    ip saddr ${cidr} ip daddr != 10.0.0.0/8 udp sport ${PORTS.wireguard} masquerade to : ip saddr map @port_of_host
    ip saddr ${cidr} ip daddr != 10.0.0.0/8 masquerade
  }
  chain forward {
    type filter hook forward priority filter; policy drop;
    ct state invalid drop
    tcp flags syn tcp option maxseg size set rt mtu
    tcp flags syn tcp option maxseg size set ${LARGEST_SEGMENT}
    ct state established,related accept
    ct status dnat accept
    ip saddr ${cidr} ip daddr != { ${NOT_ON_THE_INTERNET.join(', ')} } accept
  }
  chain forged {
    type filter hook prerouting priority raw;
    ip saddr ${cidr} fib saddr . iif oif missing drop
  }
}
table inet taloskit_host {
  chain input {
    type filter hook input priority filter; policy drop;
    ct state established,related accept
    iif lo accept
    meta l4proto { icmp, ipv6-icmp } accept
    udp dport { 68, 546 } accept
    ip saddr ${sshSources} tcp dport 22 accept
  }
}
`;
}

export interface RouterCloudInitOptions {
  /** Whether SSH is admitted from the internet. Default: from the zone alone. */
  readonly publicSsh?: boolean;
}

/** User data for a Debian router. */
export function routerCloudInit(cidr: string, options: RouterCloudInitOptions = {}): string {
  checkOptions('routerCloudInit', options, { publicSsh: true });
  const ruleset = routerRuleset(cidr, options.publicSsh ? '0.0.0.0/0' : cidr);
  const service = 'taloskit-router';
  const forwarding = '/etc/sysctl.d/90-forwarding.conf';
  const setUp = [
    ...install('nft', 'nftables'),
    // Only now, as the package owns this file.
    `cp ${FOLDER}/nftables.conf /etc/nftables.conf`,
    'systemctl enable nftables',
    'systemctl reload-or-restart nftables',
    // Forwarding starts last, and only behind the ruleset: a flow that began before it would keep the wrong port.
    `cp ${FOLDER}/forwarding.conf ${forwarding}`,
    `sysctl -p ${forwarding}`,
    // From here on Debian loads both files by itself, before it raises any link.
    `systemctl disable --no-reload ${service}`,
  ];
  return cloudConfig({
    files: { 'nftables.conf': ruleset, 'forwarding.conf': 'net.ipv4.ip_forward = 1\n' },
    services: { [service]: setUp },
  });
}
