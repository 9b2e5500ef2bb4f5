import type { z } from 'zod';

const STATUSES: Readonly<Record<string, number>> = {
  json_error: 400,
  unauthorized: 401,
  forbidden: 403,
  resource_limit_exceeded: 403,
  not_found: 404,
  firewall_resource_not_found: 404,
  method_not_allowed: 405,
  conflict: 409,
  uniqueness_error: 409,
  deprecated_api_endpoint: 410,
  resource_unavailable: 412,
  source_port_already_used: 412,
  primary_ip_version_mismatch: 412,
  locked: 423,
  protected: 423,
  rate_limit_exceeded: 429,
  server_error: 500,
};

export class ApiError extends Error {
  readonly code: string;
  readonly status: number;
  readonly details: object | null;

  constructor(code: string, message: string, details: object | null = null) {
    super(message);
    this.code = code;
    this.status = STATUSES[code] ?? 422;
    this.details = details;
  }
}

export function refuse(code: string, message: string, details?: object): never {
  throw new ApiError(code, message, details);
}

export function invalid(name: string, message: string): never {
  refuse('invalid_input', `invalid input in field '${name}'`, { fields: [{ name, messages: [message] }] });
}

export function limitReached(name: string): never {
  refuse('resource_limit_exceeded', `${name.replaceAll('_', ' ')} reached`, { limits: [{ name }] });
}

export function parse<T>(schema: z.ZodType<T>, body: unknown): T {
  const result = schema.safeParse(body);
  if (result.success) return result.data;
  const fields = result.error.issues.map(({ path, message }) => ({ name: path.join('.'), messages: [message] }));
  const names = fields.map(({ name }) => `'${name}'`).join(', ');
  refuse('invalid_input', `invalid input in field ${names}`, { fields });
}
