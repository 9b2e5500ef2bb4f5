import { stringify } from 'yaml';
import { PORTS } from './dial.js';

// Above Linux's ephemeral ports, so that masquerading never takes one.
const PORT_BASE = 61000;
const LAST_HOST = 254;

/** The UDP ports that a router's firewall must admit. */
export const ROUTER_PORTS = { first: PORT_BASE + 1, last: PORT_BASE + LAST_HOST } as const;

/** The port of its zone's router at which a node's WireGuard answers. */
export function wireguardPort(address: string): number {
  return PORT_BASE + Number(address.slice(address.lastIndexOf('.') + 1));
}

/**
 * NAT for a zone's /24, with a fixed WireGuard port for every possible host, so that scaling never changes it.
 * It names no interface: a Hetzner router has two and an AWS router one, and their names vary.
 */
export function routerRuleset(cidr: string): string {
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
    tcp flags syn tcp option maxseg size set rt mtu
    ct state established,related accept
    ct status dnat accept
    ip saddr ${cidr} ip daddr != { 10.0.0.0/8, 169.254.0.0/16 } accept
  }
  chain input {
    type filter hook input priority filter;
    ct state new udp dport ${ROUTER_PORTS.first}-${ROUTER_PORTS.last} drop
  }
}
`;
}

function cloudConfig(config: object): string {
  return `#cloud-config\n${stringify(config, { lineWidth: 0 })}`;
}

/** User data for a Debian router. */
export function routerCloudInit(cidr: string): string {
  return cloudConfig({
    ssh_pwauth: false,
    packages: ['nftables'],
    write_files: [
      // Deferred, as the package owns this file.
      { path: '/etc/nftables.conf', defer: true, content: routerRuleset(cidr) },
      { path: '/etc/sysctl.d/90-forwarding.conf', defer: true, content: 'net.ipv4.ip_forward = 1\n' },
    ],
    // Forwarding starts last: a flow that began before the port map would keep the wrong port.
    runcmd: [
      ['systemctl', 'enable', 'nftables'],
      ['systemctl', 'restart', 'nftables'],
      ['sysctl', '--system'],
    ],
  });
}

/** User data for a Debian test client. Give `gateway` and `nameservers` where DHCP gives none. */
export function testClientCloudInit({
  gateway,
  nameservers = [],
}: {
  gateway?: string;
  nameservers?: readonly string[];
}): string {
  const resolvers = nameservers.map((address) => `nameserver ${address}\\n`).join('');
  const bootcmd = [
    ...(gateway ? [`ip route replace default via ${gateway}`] : []),
    ...(resolvers ? [`printf '${resolvers}' > /etc/resolv.conf`] : []),
  ];
  return cloudConfig({ ssh_pwauth: false, ...(bootcmd.length > 0 && { bootcmd }), packages: ['curl'] });
}
