import { once } from 'node:events';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { createServer, type Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { createInterface } from 'node:readline';
import { judge } from '../support/judges.js';
import type { Host } from '../support/network-lab.js';
import { output } from '../support/programs.js';
import { cloudImageFiles, type Links } from './cloud-image.js';

/** In seconds. Emulation on a busy machine is slow. */
export const PATIENCE = 400;

/** Runs each line that comes in on the second serial port. */
const SHELL = {
  '/usr/local/sbin/test-shell': `stty raw -echo
echo 'exit status 0'
while read -r line; do (eval "$line") </dev/null 2>&1; printf '\\nexit status %s\\n' $?; done
`,
  '/etc/systemd/system/test-shell.service': `[Service]
ExecStart=/bin/sh /usr/local/sbin/test-shell
StandardInput=tty
TTYPath=/dev/ttyS1
KillSignal=SIGHUP
`,
};

/** These have no bearing on the network, and each costs an emulated guest up to a second. */
const IDLE_UNITS = `getty.target timers.target modprobe@.service kmod-static-nodes.service systemd-modules-load.service
  dev-hugepages.mount dev-mqueue.mount sys-kernel-debug.mount sys-kernel-tracing.mount systemd-binfmt.service
  systemd-journal-flush.service systemd-random-seed.service systemd-udev-load-credentials.service
  systemd-tmpfiles-setup-dev-early.service systemd-tmpfiles-setup-dev.service systemd-user-sessions.service`.split(
  /\s+/,
);
const KERNEL_OPTIONS = [
  'root=/dev/nvme0n1 rw console=ttyS0 quiet panic=-1 systemd.wants=test-shell.service',
  // Slowness must fail nothing.
  `no_timer_check nvme_core.io_timeout=${PATIENCE} systemd.default_timeout_start_sec=${PATIENCE}`,
  // The rest only saves time. Without random addresses, QEMU translates each library once, and not for each process.
  'norandmaps mitigations=off cryptomgr.notests init_on_alloc=0 audit=0 lsm=capability',
  ...IDLE_UNITS.map((unit) => `systemd.mask=${unit}`),
].join(' ');

/** A Debian under QEMU. It takes the place of a lab's host, whose links are all that it can reach. */
export class Guest {
  readonly #host: Host;
  readonly #links: Links;
  readonly #folder: string;
  #ended: Promise<unknown>;
  #monitor: Socket;
  #shell: Socket;
  #lines: AsyncIterator<string>;

  private constructor(host: Host, links: Links, folder: string) {
    [this.#host, this.#links, this.#folder] = [host, links, folder];
  }

  /** It starts powered off. */
  static async create(host: Host, links: Links, userData: string): Promise<Guest> {
    for (const [side, { name }] of Object.entries(links)) {
      await host.run(`ip address flush dev ${name}; ip tuntap add ${side} mode tap; ip link add to-${side} type bridge
        for port in ${name} ${side}; do ip link set dev $port master to-${side} up; done; ip link set dev to-${side} up`);
    }
    const folder = await mkdtemp(join(tmpdir(), 'taloskit-guest-'));
    await writeDisk(folder, { ...cloudImageFiles(userData, links), ...SHELL });
    return new Guest(host, links, folder);
  }

  /** Returns when cloud-init has finished, with the errors that it reports. */
  async boot({ accelerator, withPrivateLink }): Promise<string[]> {
    const [shell, monitor] = ['shell', 'monitor'].map((name) => acceptOne(join(this.#folder, name)));
    const options = [
      `${accelerator} -m 512 -nodefaults -display none -no-reboot`,
      `-kernel '${join(judge('debian'), 'kernel')}' -append '${KERNEL_OPTIONS}'`,
      '-drive file=disk,format=raw,if=none,id=disk,cache=unsafe -device nvme,drive=disk,serial=1',
      '-serial file:console -serial unix:shell -monitor unix:monitor',
      ...Object.keys(this.#links).map((side) => `-netdev tap,id=${side},ifname=${side},script=no,downscript=no`),
      ...(this.#links.public ? [`-device ${this.#card('public')}`] : []),
      ...(withPrivateLink ? [`-device ${this.#card('private')}`] : []),
    ];
    this.#ended = this.#host.run(`cd '${this.#folder}'; exec ${judge('qemu')} ${options.join(' ')}`);
    await Promise.race([this.#ended, Promise.all([shell, monitor])]);
    [this.#shell, this.#monitor] = [await shell, (await monitor).resume()];
    this.#lines = createInterface({ input: this.#shell })[Symbol.asyncIterator]();
    await this.#answer();
    return JSON.parse(await this.until('cat /run/cloud-init/result.json')).v1.errors;
  }

  plugPrivateLink(): void {
    this.#monitor.write(`device_add ${this.#card('private')}\n`);
  }

  /** Runs one line of shell, which must succeed. */
  run(line: string): Promise<string> {
    this.#shell.write(`${line}\n`);
    return this.#answer();
  }

  /** Repeats one line of shell until it succeeds. If it never does, the error holds the guest's journal. */
  until(line: string): Promise<string> {
    const giveUp = `{ echo "$printed"; journalctl --boot --lines 60 --no-pager; exit 1; }`;
    const pause = `[ $((waited += 3)) -lt ${PATIENCE} ] || ${giveUp}; sleep 3`;
    return this.run(`waited=0; until printed=$({ ${line}; } 2>&1); do ${pause}; done; echo "$printed"`);
  }

  /** QEMU ends where the machine would start again, so that the next boot can have other links. */
  async shutDown(): Promise<void> {
    this.#shell.write('systemctl reboot\n');
    await this.#ended;
  }

  /** The lab ends QEMU, as it does all that runs on its hosts. */
  async remove(): Promise<void> {
    await rm(this.#folder, { recursive: true });
  }

  #card(side: keyof Links): string {
    return `virtio-net-pci,netdev=${side},mac=${this.#links[side].mac},romfile=`;
  }

  async #answer(): Promise<string> {
    const lines: string[] = [];
    for (let next = await this.#lines.next(); !next.done; next = await this.#lines.next()) {
      const [, status] = /exit status (\d+)$/.exec(next.value) ?? [];
      if (status === '0') return lines.join('\n').trim();
      if (status) throw new Error(`A command in the guest ended with ${status}:\n${lines.join('\n')}`);
      lines.push(next.value);
    }
    throw new Error(`The guest stopped:\n${await readFile(join(this.#folder, 'console'), 'utf8')}`);
  }
}

async function acceptOne(path: string): Promise<Socket> {
  const server = createServer().listen(path).unref();
  const [socket] = await once(server, 'connection');
  server.close();
  // QEMU resets its sockets when it ends.
  return socket.on('error', () => {});
}

/** A copy of the installed disk, with these files. It is never mounted. */
async function writeDisk(folder: string, files: Record<string, string>): Promise<void> {
  const commands: string[] = [];
  for (const [index, [path, text]] of Object.entries(files).entries()) {
    await writeFile(join(folder, `file${index}`), text);
    commands.push(`cd ${dirname(path)}`, `rm ${basename(path)}`, `write file${index} ${basename(path)}`);
  }
  await writeFile(join(folder, 'commands'), `${commands.join('\n')}\n`);
  await output('cp', ['--sparse=always', join(judge('debian'), 'disk'), 'disk'], { cwd: folder });
  await output(judge('debugfs'), ['-w', '-f', 'commands', 'disk'], { cwd: folder });
}
