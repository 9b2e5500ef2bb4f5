// Which connections go through a proxy. The rules are those of Go programs, such as talosctl, kubectl and vault.
import { BlockList, isIP } from 'node:net';
import { unescape } from 'node:querystring';
import { parseHostPort, type HostPort } from './dial.js';
import { TaloskitError } from './errors.js';
import { Secret } from './secret.js';

export type Scheme = 'http' | 'https';

export interface ProxyServer extends HostPort {
  /** The environment variable that names it. */
  readonly variable: string;
  readonly speaksTls: boolean;
  /** "user:password". */
  readonly login?: Secret;
}

/** This machine, where every sandbox is, and the link-local range, where clouds hand out credentials. */
const ALWAYS_DIRECT = ['localhost', '127.0.0.0/8', '::1', '169.254.0.0/16'];

/** Undefined if the target is to be reached directly. */
export function proxyFor(target: HostPort, scheme: Scheme = 'https', env = process.env): ProxyServer | undefined {
  const nameSet = (name: string) => [name.toUpperCase(), name].find((it) => env[it]?.trim());
  const variable = nameSet(`${scheme}_proxy`);
  if (variable === undefined || env.TALOSKIT_REHEARSAL) return undefined;
  const exceptions = (env[nameSet('no_proxy') ?? 'NO_PROXY'] ?? '').toLowerCase().split(/[\s,]+/);
  const isDirect = [...ALWAYS_DIRECT, ...exceptions].some((entry) => entry !== '' && matches(entry, target));
  return isDirect ? undefined : parseProxy(variable, env[variable]?.trim() ?? '');
}

/** An entry is "*", a range, an address or a domain. The last two may have a port. */
function matches(entry: string, target: HostPort): boolean {
  if (entry === '*') return true;
  const [place = '', prefix] = entry.split('/');
  const { host, port } = parseHostPort(place, target.port);
  if (port !== target.port) return false;
  if (isIP(host)) return inRange(target.host, host, prefix);
  const [name, domain] = [target.host.toLowerCase(), host.replace(/^\*?\./, '')];
  return name.endsWith(`.${domain}`) || name === host;
}

function inRange(address: string, start: string, prefix: string | undefined): boolean {
  const [family, bits] = isIP(start) === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const length = prefix === undefined ? bits : Number(/^\d+$/.exec(prefix)?.[0]);
  if (isIP(address) !== isIP(start) || !(length <= bits)) return false;
  const range = new BlockList();
  range.addSubnet(start, length, family);
  return range.check(address, family);
}

function parseProxy(variable: string, value: string): ProxyServer {
  const text = value.includes('://') ? value : `http://${value}`;
  // Such a character ends a login early, and part of that would be looked up and shown as the host.
  const hasBrokenLogin = /:\/\/.*[/\\?#].*@/.test(text);
  if (!/^https?:/i.test(text) || !URL.canParse(text) || hasBrokenLogin) {
    // Not quoted, as it may hold a password.
    throw new TaloskitError(`${variable} is not the URL of an HTTP or HTTPS proxy.`, {
      code: 'invalid-input',
      hint: 'Write it as http://[USER:PASSWORD@]HOST:PORT with the login percent-encoded, or unset it. SOCKS is not supported.',
    });
  }
  const { protocol, host, username, password } = new URL(text);
  const speaksTls = protocol === 'https:';
  return {
    ...parseHostPort(host, speaksTls ? 443 : 80),
    variable,
    speaksTls,
    ...(username && { login: new Secret(`${unescape(username)}:${unescape(password)}`) }),
  };
}
