// User data for Debian that asks only for plain files and commands, as an image may lack cloud-init's other modules.
import { stringify } from 'yaml';

/** Where the files and the services' scripts are written. */
export const FOLDER = '/etc/taloskit';

export interface DebianSetup {
  /** By name. Default: none. */
  readonly files?: Readonly<Record<string, string>>;
  /** Lines of shell, by the name of a service. It starts at each boot, and again when a line fails. */
  readonly services: Readonly<Record<string, readonly string[]>>;
}

/** cloud-init itself tries each step once, so the work is left to services. */
export function cloudConfig({ files = {}, services }: DebianSetup): string {
  const config = {
    ssh_pwauth: false,
    write_files: [
      ...Object.entries(files).map(([name, content]) => ({ path: `${FOLDER}/${name}`, content })),
      ...Object.entries(services).flatMap(([name, lines]) => [
        { path: `${FOLDER}/${name}.sh`, content: `${lines.join('\n')}\n` },
        { path: `/etc/systemd/system/${name}.service`, content: unitOf(name) },
      ]),
    ],
    runcmd: [`systemctl enable --now ${Object.keys(services).join(' ')}`],
  };
  return `#cloud-config\n${stringify(config, { lineWidth: 0, compat: 'yaml-1.1' })}`;
}

function unitOf(name: string): string {
  return `[Unit]
Wants=network-online.target
After=network-online.target
StartLimitIntervalSec=0
[Service]
Environment=DEBIAN_FRONTEND=noninteractive
ExecStart=/bin/sh -e ${FOLDER}/${name}.sh
Restart=on-failure
RestartSec=5
[Install]
WantedBy=multi-user.target
`;
}

/** Lines that install a program's package, unless the image has it. */
export function install(program: string, packageName = program): string[] {
  return [
    `if ! command -v ${program}; then`,
    // Finishes what a reboot has cut short.
    '  dpkg --configure --pending',
    // One broken source among several need not matter.
    '  apt-get update || true',
    `  apt-get install --yes --no-install-recommends ${packageName}`,
    'fi',
  ];
}
