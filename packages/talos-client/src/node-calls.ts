import type { CallOptions } from '@taloskit/core';
import { badReply } from './errors.js';
import type { Data } from './generated/common.js';
import type { Method, Rpc, Send } from './transport.js';

type Settings = CallOptions & Pick<Rpc<unknown, unknown>, 'slow' | 'once' | 'redact'>;

/** The shapes that Talos's calls come in. */
export class NodeCalls {
  readonly name: string;
  readonly send: Send;

  constructor(name: string, send: Send) {
    this.name = name;
    this.send = send;
  }

  stream<Request, Reply>(method: Method<Request, Reply>, request: NoInfer<Request>, settings: Settings = {}) {
    const { slow, once, redact, ...options } = settings;
    return this.send({ method, requests: [request], slow, once, redact }, options);
  }

  /** Unwraps the envelope, which could hold the answers of several nodes. */
  async unary<Request, Message>(
    method: Method<Request, { messages: Message[] }>,
    request: NoInfer<Request>,
    settings?: Settings,
  ): Promise<Message> {
    const [reply] = await this.stream(method, request, settings);
    return this.required(reply?.messages[0], method.path);
  }

  async download<Request>(method: Method<Request, Data>, request: NoInfer<Request>, settings?: Settings) {
    return Buffer.concat((await this.stream(method, request, settings)).map(({ bytes }) => bytes));
  }

  required<T>(value: T | undefined, what: string): T {
    if (value === undefined) throw badReply(this.name, `an empty reply for ${what}`);
    return value;
  }
}
