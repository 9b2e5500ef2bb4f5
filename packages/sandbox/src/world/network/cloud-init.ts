import { parseDocument } from 'yaml';
import { listAt, textAt, textsAt } from '../data.js';
import { Ruleset } from './ruleset.js';

const FORWARDING = /net\.ipv4\.ip_forward\s*=\s*1\b/;

/** The ruleset with which a Debian host forwards packets, if its user data makes it do so on this boot. */
export function routerRuleset(userData: Buffer, { firstBoot }: { firstBoot: boolean }): Ruleset | undefined {
  const text = userData.toString();
  const document = parseDocument(text);
  if (!text.startsWith('#cloud-config') || document.errors.length > 0) return undefined;
  const config: unknown = document.toJS();

  const commands = listAt(config, 'runcmd').map((command) => [command].flat().join(' '));
  const runs = (pattern: RegExp) => commands.some((command) => pattern.test(command));
  const contents = (path: RegExp) =>
    listAt(config, 'write_files')
      .filter((file) => path.test(textAt(file, 'path') ?? ''))
      .map((file) => textAt(file, 'content') ?? '')
      .join('\n');

  // The files are written too late for the first boot to read them by itself, and commands run only on that boot.
  const forwardsAtBoot = FORWARDING.test(contents(/^\/etc\/sysctl\.d\/.*\.conf$/).replace(/#.*/g, ''));
  const forwards = firstBoot ? runs(FORWARDING) || (forwardsAtBoot && runs(/sysctl (--system|-p \S)/)) : forwardsAtBoot;
  const loads = firstBoot
    ? runs(/systemctl (start|restart|enable --now) nftables|nft -f \/etc\/nftables\.conf/)
    : runs(/systemctl enable (--now )?nftables/);
  if (!forwards || !loads || !textsAt(config, 'packages').includes('nftables')) return undefined;
  return new Ruleset(contents(/^\/etc\/nftables\.conf$/));
}
