import { generateSecrets } from '@taloskit/talos-config';
import { stringify } from 'yaml';

export const secrets = await generateSecrets({ serviceAccountKey: 'p256' });
export const ENDPOINT = '198.51.100.200';

export const routerAddress = (zone) => `198.51.100.${zone}`;

/** The documents of a config that works in the rig's zones, as data that a test can spoil. */
export function documentsFor({ name, address, controlPlane, bundle = secrets, kubernetes = 'v1.33.0' }) {
  const { cluster, certs, trustdinfo, secrets: tokens } = bundle.reveal();
  const [, , zone, host] = address.split('.');
  const own = [`10.1.${zone}.0/24`];
  const authority = ({ crt, key }) => ({ crt, key: controlPlane ? key : '' });
  const image = (component) => ({ image: `registry.k8s.io/kube-${component}:${kubernetes}` });
  const main = {
    version: 'v1alpha1',
    machine: {
      type: controlPlane ? 'controlplane' : 'worker',
      token: trustdinfo.token,
      ca: authority(certs.os),
      certSANs: [ENDPOINT],
      kubelet: { image: `ghcr.io/siderolabs/kubelet:${kubernetes}`, nodeIP: { validSubnets: own } },
      features: { rbac: true, apidCheckExtKeyUsage: true, kubePrism: { enabled: true, port: 7445 } },
      network: {
        hostname: name,
        interfaces: [{ interface: 'eth0', dhcp: true, routes: [{ network: '0.0.0.0/0', gateway: '10.0.0.1' }] }],
        kubespan: { enabled: true, filters: { endpoints: own } },
      },
    },
    cluster: {
      ...cluster,
      clusterName: 'demo',
      controlPlane: { endpoint: `https://${ENDPOINT}:6443` },
      token: tokens.bootstraptoken,
      ca: authority(certs.k8s),
      discovery: { enabled: true },
      ...(controlPlane && {
        etcd: { ca: certs.etcd, advertisedSubnets: own },
        apiServer: image('apiserver'),
        controllerManager: image('controller-manager'),
        scheduler: image('scheduler'),
        proxy: image('proxy'),
      }),
    },
  };
  const extraAnnouncedEndpoints = [`${routerAddress(zone)}:${61000 + Number(host)}`];
  return [main, { apiVersion: 'v1alpha1', kind: 'KubeSpanEndpointsConfig', extraAnnouncedEndpoints }];
}

export const toYaml = (documents) =>
  documents.map((document) => stringify(document, { aliasDuplicateObjects: false })).join('---\n');

/** Router user data, as text that a test can spoil. */
export function routerUserData(zone) {
  const hosts = Array.from({ length: 254 }, (_, i) => [61001 + i, `10.1.${zone}.${i + 1}`]);
  const ruleset = `table ip nat {
  map inbound {
    type inet_service : ipv4_addr
    elements = { ${hosts.map(([port, host]) => `${port} : ${host}`).join(', ')} }
  }
  map outbound {
    type ipv4_addr : inet_service
    elements = { ${hosts.map(([port, host]) => `${host} : ${port}`).join(', ')} }
  }
  chain prerouting {
    type nat hook prerouting priority dstnat;
    udp dport 61001-61254 dnat to udp dport map @inbound : 51820
  }
  chain postrouting {
    type nat hook postrouting priority srcnat;
    udp sport 51820 masquerade to : ip saddr map @outbound
    ip saddr 10.1.${zone}.0/24 masquerade
  }
  chain forward {
    type filter hook forward priority filter; policy drop;
    ct state established,related accept
    ct status dnat accept
    ip saddr 10.1.${zone}.0/24 accept
  }
}
`;
  const config = {
    packages: ['nftables'],
    write_files: [
      { path: '/etc/nftables.conf', content: ruleset },
      { path: '/etc/sysctl.d/forward.conf', content: 'net.ipv4.ip_forward = 1\n' },
    ],
    runcmd: ['systemctl enable nftables', 'systemctl restart nftables', 'sysctl --system'],
  };
  return `#cloud-config\n${stringify(config, { lineWidth: 0 })}`;
}
