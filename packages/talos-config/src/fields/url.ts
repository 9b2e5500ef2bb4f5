// URLs as Go reads them. Unlike `URL`, it takes relative ones and any port, and changes nothing.
const PARTS = /^([a-z][a-z\d+.-]*:)?(\/\/)?((?<=\/\/)[^/?#]*@)?((?<=\/\/|@)[^/?#]*)?([^?#]*)(\?[^#]*)?(#.*)?$/is;
const AUTHORITY = /^(\[[^\]]*:[^\]]*\]|[^\s:[\]\\^`{|}%]*)(?::(\d*))?$/;

export interface UrlParts {
  readonly scheme: string;
  readonly host: string;
  readonly port: string;
  readonly path: string;
}

/** Undefined if Go refuses the text. */
export function urlParts(source: string): UrlParts | undefined {
  const [, scheme = '', slashes, , authority = '', path = ''] = PARTS.exec(source) ?? [];
  const [, host, port = ''] = AUTHORITY.exec(authority) ?? [];
  const isOpaque = scheme !== '' && !slashes && !path.startsWith('/');
  const isBadPath = !isOpaque && (/%(?![\da-f]{2})/i.test(path) || /^[^/]*:/.test(path));
  if (host === undefined || isBadPath || /\p{Cc}/u.test(source)) return undefined;
  return { scheme: scheme.slice(0, -1).toLowerCase(), host, port, path: isOpaque ? '' : path };
}

/** Talos merges a URL part by part, so a new host keeps the old path. */
export function mergeUrls(left: string, right: string): string {
  const old = PARTS.exec(left) ?? [];
  const parts: (string | undefined)[] = PARTS.exec(right)?.slice(1) ?? [];
  const [scheme, slashes, user, host, path = '', ...rest] = parts.map((part, index) => part || old[index + 1]);
  const separator = host && /^[^/]/.test(path) ? '/' : '';
  return [scheme, slashes, user, host, separator, path, ...rest].join('');
}
