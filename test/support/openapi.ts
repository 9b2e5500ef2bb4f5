import { readFileSync } from 'node:fs';
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { Exchange } from 'taloskit/sandbox';
import { judge } from './judges.js';

const json = (part) => part?.content?.['application/json']?.schema;

function eachSchema(node, visit) {
  if (typeof node !== 'object' || node === null) return;
  if (node.properties) visit(node);
  for (const [key, child] of Object.entries(node)) if (!key.startsWith('example')) eachSchema(child, visit);
}

/** What the API has changed since 2026-07-08, the date of the document that the tests were written against. */
function applyLaterChanges({ paths }) {
  eachSchema(paths, (schema) => {
    // 2026-09-23: a free primary IP is "unassigned". 2026-10-05: a balancer can hold one.
    if (schema.properties.blocked) schema.properties.assignee_type?.enum.push('unassigned', 'load_balancer');
    // 2026-11-02: `deprecated` is gone from images and types.
    if (schema.properties.deprecated) schema.required = schema.required?.filter((key) => key !== 'deprecated');
  });
  // 2026-10-05: a new balancer takes primary IPs, and deleting one starts an action.
  const id = { type: ['integer', 'null'] };
  json(paths['/load_balancers'].post.requestBody).properties.public_net = {
    type: 'object',
    properties: { ipv4: id, ipv6: id },
  };
  paths['/load_balancers/{id}'].delete.responses[201] = paths['/actions/{id}'].get.responses[200];
  // No change, but a slip in the document: Hetzner's own clients send the image's id as a number.
  json(paths['/servers'].post.requestBody).properties.image.type = ['string', 'integer'];
}

let document;
const validators = new Map();
const ajv = new Ajv2020({ strict: false, validateFormats: false, allErrors: true });

function load() {
  if (!document) applyLaterChanges((document = JSON.parse(readFileSync(judge('hcloud-openapi.json'), 'utf8'))));
  return document;
}

function schemaProblems(schema, value, where: string): string[] {
  if (!validators.has(schema)) validators.set(schema, ajv.compile(schema));
  const validate = validators.get(schema);
  if (validate(value)) return [];
  return validate.errors.map(
    (error) => `${where}${error.instancePath} ${error.message} ${JSON.stringify(error.params)}`,
  );
}

const branches = (schema) => [
  schema,
  ...['allOf', 'oneOf', 'anyOf'].flatMap((key) => schema[key] ?? []).flatMap(branches),
];

/** Many request schemas let any key pass, which would hide a misspelt one. */
function unknownKeys(schemas, value, where: string): string[] {
  if (typeof value !== 'object' || value === null) return [];
  const all = schemas.flatMap(branches);
  if (Array.isArray(value)) {
    const items = all.flatMap((schema) => schema.items ?? []);
    return value.flatMap((item, index) => unknownKeys(items, item, `${where}/${index}`));
  }
  if (!all.some((schema) => schema.properties)) return [];
  return Object.entries(value).flatMap(([key, inner]) => {
    const known = all.flatMap((schema) => schema.properties?.[key] ?? []);
    return known.length > 0 ? unknownKeys(known, inner, `${where}/${key}`) : [`${where}/${key} is unknown`];
  });
}

function parameterProblems(parameter, values: string[]): string[] {
  const { name, schema } = parameter;
  const { type } = schema.items ?? schema;
  const typed = values.map((value) => {
    if (type === 'integer' && /^\d+$/.test(value)) return Number(value);
    return type === 'boolean' && /^(true|false)$/.test(value) ? value === 'true' : value;
  });
  if (values.length === 0) return parameter.required ? [`parameter ${name} is missing`] : [];
  return schemaProblems(schema, schema.items || typed.length > 1 ? typed : typed[0], `parameter ${name}`);
}

function findPath(path: string) {
  const parts = path.split('/');
  const fits = (template: string[]) =>
    template.length === parts.length && template.every((part, i) => part === parts[i] || part.startsWith('{'));
  // "/servers/actions" is not the server called "actions".
  return Object.keys(load().paths)
    .filter((template) => fits(template.split('/')))
    .sort((a, b) => a.split('{').length - b.split('{').length)[0];
}

function problemsOf({ method, path, query, request, status, response }: Exchange): string[] {
  const template = findPath(path);
  const operation = load().paths[template]?.[method.toLowerCase()];
  if (!operation) return ['is not in the document'];
  const parameters = operation.parameters ?? [];
  const inPath = (name) => [path.split('/')[template.split('/').indexOf(`{${name}}`)]];
  const problems = [
    ...[...query.keys()]
      .filter((name) => !parameters.some((each) => each.in === 'query' && each.name === name))
      .map((name) => `parameter ${name} is unknown`),
    ...parameters.flatMap((each) =>
      parameterProblems(each, each.in === 'path' ? inPath(each.name) : query.getAll(each.name)),
    ),
  ];

  const body = json(operation.requestBody);
  if (body)
    problems.push(...schemaProblems(body, request ?? {}, 'request'), ...unknownKeys([body], request, 'request'));
  else if (Object.keys(request ?? {}).length > 0) problems.push('takes no body');

  const answer = operation.responses[status] ?? operation.responses[`${String(status)[0]}xx`];
  if (!answer) problems.push(`does not answer ${status}`);
  else if (json(answer)) problems.push(...schemaProblems(json(answer), response, 'answer'));
  else if (response !== undefined) problems.push(`answers ${status} without a body`);
  return problems;
}

/**
 * Where an exchange differs from Hetzner's OpenAPI document; empty if it fits. Needs the judge `hcloud-openapi.json`.
 * Collect exchanges with `sandbox.hcloud.onExchange`.
 */
export function openApiProblems(exchange: Exchange): string[] {
  return problemsOf(exchange).map((problem) => `${exchange.method} ${exchange.path}: ${problem}`);
}
