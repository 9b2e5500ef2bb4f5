import type { Socket } from 'node:net';
import type { HostSpec } from '../../hosts.js';
import { DURATIONS } from '../durations.js';
import type { Realm, SimulatedHost } from '../realm.js';
import type { Cause } from '../records.js';
import { Steps, when, type Chain } from '../steps.js';
import { routerRuleset } from './cloud-init.js';
import type { Router } from './reach.js';

/** A router or a test client. It serves no port. */
export class DebianHost implements SimulatedHost, Router {
  readonly spec: HostSpec;
  routing: Router['routing'];
  readonly #realm: Realm;
  readonly #steps: Steps;
  #poweredAt: Chain;
  #crashed = false;
  #provisioned = false;
  #started = false;

  constructor(realm: Realm, spec: HostSpec) {
    this.spec = spec;
    this.#realm = realm;
    this.#steps = new Steps(realm.clock, () => this.advance());
  }

  advance(): void {
    const booted = this.#realm.boots(this.#steps, this.spec.name, when(!this.#crashed, this.#poweredAt), 'debianBoot');
    if (this.#started) return;
    const firstBoot = !this.#provisioned;
    const chain = firstBoot
      ? this.#steps.once('packages', when(this.spec.publicAddress(), booted), DURATIONS.debianPackages)
      : booted;
    if (chain === undefined) return;
    this.#provisioned = this.#started = true;
    const ruleset = routerRuleset(this.spec.userData, { firstBoot });
    this.routing = ruleset && { ruleset, chain };
    this.#realm.changed('cloud');
  }

  powerOn(chainSeconds: number): void {
    this.#poweredAt ??= chainSeconds;
    this.advance();
  }

  powerOff(): void {
    this.#poweredAt = undefined;
    this.#stop('cloud');
  }

  remove(): void {
    this.#realm.hosts.delete(this);
    this.powerOff();
  }

  crash(): void {
    this.#crashed = true;
    this.#stop('injected');
  }

  revive(): void {
    this.#crashed = false;
    this.advance();
  }

  listens(): boolean {
    return false;
  }

  connect(_port: number, socket: Socket): void {
    socket.destroy();
  }

  #stop(cause: Cause): void {
    this.#steps.stop();
    this.#started = false;
    this.routing = undefined;
    this.#realm.changed(cause);
  }
}
