// What turns a plain Debian into an image like Hetzner's.
import { stringify } from 'yaml';

export const MIRROR = 'mirror.lab.test';

/** `name` is that of the lab's host. */
export type Links = { public?: Link; private: Link };
type Link = { name: string; mac: string };

const SEED = '/var/lib/cloud/seed/nocloud';

/** By path. */
export function cloudImageFiles(userData: string, links: Links): Record<string, string> {
  const eth0 = { type: 'physical', name: 'eth0', mac_address: links.public?.mac, subnets: [{ type: 'dhcp4' }] };
  return {
    [`${SEED}/user-data`]: userData,
    [`${SEED}/meta-data`]: stringify({ 'instance-id': '1', 'local-hostname': 'guest' }),
    '/etc/cloud/cloud.cfg.d/90-image.cfg': stringify(
      {
        network: links.public ? { version: 1, config: [eth0] } : { config: 'disabled' },
        // An image chooses its own modules. This one has none for deferred files.
        cloud_init_modules: ['bootcmd', 'write_files', 'set_hostname'],
        cloud_config_modules: ['set_passwords', 'runcmd'],
        cloud_final_modules: ['package_update_upgrade_install', 'scripts_user'],
      },
      { compat: 'yaml-1.1' },
    ),
    // No other source is tried, and so no metadata address. A shell script reads this list, on one line only.
    '/etc/cloud/cloud.cfg.d/99-source.cfg': 'datasource_list: [ NoCloud ]\n',
    '/etc/apt/sources.list': `deb [trusted=yes] http://${MIRROR}/ ./\n`,
    '/etc/dhcpcd.conf': `option domain_name_servers, classless_static_routes, interface_mtu
ipv4only
noarp
nodelay
timeout 0
`,

    // As hc-utils has it: cloud-init knows nothing of the private link, which is raised once the network is online.
    '/etc/udev/rules.d/90-private-link.rules': `SUBSYSTEM=="net", ACTION!="remove", ATTR{address}=="${links.private.mac}", \
TAG+="systemd", ENV{SYSTEMD_WANTS}+="private-link@$env{ID_NET_NAME}.service"\n`,
    '/etc/systemd/system/private-link@.service': `[Unit]
After=network-online.target
[Service]
ExecStart=/usr/sbin/dhcpcd --nobackground %i
`,
  };
}
