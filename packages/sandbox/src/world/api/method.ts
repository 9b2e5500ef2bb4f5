import type { status } from '@grpc/grpc-js';
import type { MachineConfig } from '../config/machine-config.js';
import type { Boot } from '../talos/boot.js';
import type { TalosNode } from '../talos/node.js';

/** An error with a gRPC status. Any other error arrives as UNKNOWN, as Go's plain errors do. */
export class GrpcError extends Error {
  readonly code: status;

  constructor(code: status, message: string) {
    super(message);
    this.code = code;
  }
}

export const ADMIN = ['os:admin'];
export const OPERATOR = [...ADMIN, 'os:operator'];
export const READER = [...OPERATOR, 'os:reader'];

/** A call that has reached the node it is meant for. */
export interface Call<Reply = unknown> {
  readonly node: TalosNode;
  readonly boot: Boot;
  readonly roles: readonly string[];
  /** The node that took the connection. */
  readonly entry: TalosNode;
  /** Whether the caller has gone. */
  readonly abandoned: () => boolean;
  /** Sends a reply ahead of those that the method returns. */
  readonly send: (reply: Reply) => void;
}

interface Definition<Request> {
  readonly path: string;
  readonly responseStream: boolean;
  readonly requestDeserialize: (bytes: Buffer) => Request;
  readonly responseSerialize: (response: never) => Buffer;
}

interface Rules {
  readonly roles: readonly string[];
  readonly write?: boolean;
  readonly controlPlaneOnly?: boolean;
  /** The first Talos minor that has it. */
  readonly since?: number;
}

type Answer<Request, Reply> = (
  call: Call<Reply>,
  request: Request,
  stream: Request[],
) => Reply | Reply[] | Promise<Reply | Reply[]>;

export interface Method extends Definition<unknown>, Rules {
  /** Fills in the defaults of a reply: for a method with an envelope, of one of its messages. */
  readonly complete: (reply: object) => object;
  readonly answer: Answer<unknown, object>;
}

export function method<Request, Reply>(
  definition: Definition<Request>,
  reply: { fromPartial: (partial: Reply) => object },
  rules: Rules,
  answer: Answer<Request, NoInfer<Reply>>,
): Method {
  return { ...definition, ...rules, complete: reply.fromPartial, answer } as unknown as Method;
}

/** For methods that routing never lets through in maintenance mode. */
export function activeConfig({ boot }: Pick<Call, 'boot'>): MachineConfig {
  if (!boot.config) throw new Error('the node has no config');
  return boot.config;
}
