import type { Socket } from 'node:net';
import type { Clock } from '../clock.js';
import type { Host, HostSpec, HostWorld, PublicEdge } from '../hosts.js';
import { OPERATOR_ADDRESS } from '../hosts.js';
import type { Traffic } from '../traffic.js';

export class World implements HostWorld {
  readonly #edges: PublicEdge[] = [];
  constructor(readonly_: { clock: Clock; traffic: Traffic }) {
    void readonly_;
  }
  addHost(spec: HostSpec): Host {
    const nothing = () => undefined;
    return { spec, powerOn: nothing, powerOff: nothing, remove: nothing, listens: () => false, connect: (_, s) => s.destroy() };
  }
  addEdge(edge: PublicEdge): void {
    this.#edges.push(edge);
  }
  networkChanged(): void {}
  onPowerOff(_host: Host, _listener: () => void): void {}
  connect(target: { host: string; port: number }, socket: Socket): void {
    if (!this.#edges.some((edge) => edge.connect(target, socket, OPERATOR_ADDRESS))) socket.destroy();
  }
  close(): void {}
}
