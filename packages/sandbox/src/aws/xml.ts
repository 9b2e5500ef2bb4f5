import { XMLParser } from 'fast-xml-parser';

/** A reply as data. A list is an element that holds `item` (EC2) or `member` (ELB) elements. */
export interface Xml {
  [name: string]: string | Xml | (string | Xml)[] | undefined;
}

const parser = new XMLParser({
  ignoreDeclaration: true,
  parseTagValue: false,
  // moto writes quotes as numeric references, which only this option decodes.
  // eslint-disable-next-line @typescript-eslint/no-deprecated -- its successor needs a package of its own
  htmlEntities: true,
  isArray: (name) => name === 'item' || name === 'member',
});

export const parseXml = (source: string) => parser.parse(source) as Xml;

export function formatXml(name: string, value: Xml[string]): string {
  if (value === undefined) return '';
  if (Array.isArray(value)) return value.map((each) => formatXml(name, each)).join('');
  const content =
    typeof value === 'string'
      ? value.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')
      : Object.entries(value)
          .map(([key, inner]) => formatXml(key, inner))
          .join('');
  return `<${name}>${content}</${name}>`;
}

const isElement = (value: Xml[string]): value is Xml => typeof value === 'object' && !Array.isArray(value);

function at(node: Xml, path: string): Xml[string] {
  return path.split('.').reduce<Xml[string]>((parent, key) => (isElement(parent) ? parent[key] : undefined), node);
}

/** Paths are dotted. Whatever is missing reads as empty. */
export function child(node: Xml, path: string): Xml {
  const value = at(node, path);
  return isElement(value) ? value : {};
}

export function text(node: Xml, path: string): string {
  const value = at(node, path);
  return typeof value === 'string' ? value : '';
}

export function items(node: Xml, path: string): Xml[] {
  const { item, member } = child(node, path);
  return [item ?? member].flat().filter(isElement);
}

export function column(node: Xml, path: string, field: string): string[] {
  return items(node, path).map((item) => text(item, field));
}

/** Drops from one of the node's own lists the entries that fail the test. */
export function keepItems(node: Xml, name: string, test: (item: Xml, index: number) => boolean): void {
  node[name] = { ['member' in child(node, name) ? 'member' : 'item']: items(node, name).filter(test) };
}
