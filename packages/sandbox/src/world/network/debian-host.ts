import type { Socket } from 'node:net';
import type { HostSpec } from '../../hosts.js';
import { DURATIONS } from '../durations.js';
import type { Simulation, SimulatedHost } from '../simulation.js';
import type { Cause } from '../records.js';
import { Steps, when, type Earliest } from '../steps.js';
import { routerRuleset } from './cloud-init.js';
import type { Router } from './reach.js';

/** A router or a test client. It serves no port. */
export class DebianHost implements SimulatedHost, Router {
  readonly spec: HostSpec;
  routing: Router['routing'];
  readonly #simulation: Simulation;
  readonly #steps: Steps;
  #poweredAt: Earliest;
  #crashed = false;
  #provisioned = false;
  #started = false;

  constructor(simulation: Simulation, spec: HostSpec) {
    this.spec = spec;
    this.#simulation = simulation;
    this.#steps = new Steps(simulation.clock, () => this.advance());
  }

  advance(): void {
    const booted = this.#simulation.kernelStep(
      this.#steps,
      this.spec.name,
      when(!this.#crashed, this.#poweredAt),
      'debianBoot',
    );
    if (this.#started) return;
    const firstBoot = !this.#provisioned;
    const earliest = firstBoot
      ? this.#steps.once('packages', when(this.spec.publicAddress(), booted), DURATIONS.debianPackages)
      : booted;
    if (earliest === undefined) return;
    this.#provisioned = this.#started = true;
    const ruleset = routerRuleset(this.spec.userData, { firstBoot });
    this.routing = ruleset && { ruleset, earliest };
    this.#simulation.changed('cloud');
  }

  powerOn(earliestSeconds: number): void {
    this.#poweredAt ??= earliestSeconds;
    this.advance();
  }

  powerOff(): void {
    this.#poweredAt = undefined;
    this.#stop('cloud');
  }

  remove(): void {
    this.#simulation.hosts.delete(this);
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
    this.#simulation.changed(cause);
  }
}
