import type { Clock } from '../clock.js';
import { draw } from '../random.js';
import { ApiError, refuse } from './errors.js';
import type { Resource } from './model.js';

export interface Action {
  readonly id: number;
  readonly command: string;
  readonly started: string;
  readonly resources: readonly { id: number; type: string }[];
  status: 'running' | 'success' | 'error';
  progress: number;
  finished: string | null;
  error: { code: string; message: string } | null;
}

export interface Work {
  readonly command: string;
  /** Simulated seconds, or the range to draw them from. */
  readonly seconds: number | readonly [number, number];
  /** The resource that is busy meanwhile. */
  readonly on: Resource;
  readonly involves?: readonly Resource[];
  /** Whose action list shows it. Default: that of `on`. */
  readonly listedUnder?: Resource;
  /** Follows an action of the same request, so it always waits its turn. */
  readonly follows?: Action;
  /** Runs when asked, and again at the end, as the state may have changed by then. */
  readonly check?: () => void;
  /** Runs at once, unless the action is going to fail. */
  readonly begin?: () => void;
  readonly finish?: () => void;
  readonly fail?: () => void;
}

/** How the actions of one request turn out: as usual, failed by a fault, or at once for a test's own change. */
export type Outcome = 'usual' | 'failed' | 'instant';

interface Environment {
  readonly clock: Clock;
  readonly seed: number;
  readonly queues: () => boolean;
  readonly changed: () => void;
}

export class Actions {
  readonly #environment: Environment;
  readonly #all = new Map<number, { action: Action; listedUnder: Resource }>();
  /** The first entry of each queue is running. */
  readonly #queues = new Map<Resource, (() => void)[]>();
  #outcome: Outcome = 'usual';

  constructor(environment: Environment) {
    this.#environment = environment;
  }

  find(id: number): Action | undefined {
    return this.#all.get(id)?.action;
  }

  list(test: (listedUnder: Resource) => boolean): Action[] {
    return [...this.#all.values()].filter(({ listedUnder }) => test(listedUnder)).map(({ action }) => action);
  }

  during<T>(outcome: Outcome, request: () => T): T {
    this.#outcome = outcome;
    try {
      return request();
    } finally {
      this.#outcome = 'usual';
    }
  }

  /** Whether the request is a test's own change, whose timing means nothing. */
  get isByHand(): boolean {
    return this.#outcome === 'instant';
  }

  checkIdle(resource: Resource): void {
    if (!this.#queues.has(resource) || this.#environment.queues() || this.isByHand) return;
    if (resource.kind === 'server') refuse('locked', 'there is already an action running on the server');
    refuse('conflict', `the ${resource.kind} was changed during the request, please retry`);
  }

  start(work: Work): Action {
    const { command, on, involves = [], listedUnder = on } = work;
    work.check?.();
    if (!work.follows) this.checkIdle(on);
    const action: Action = {
      id: this.#all.size + 1,
      command,
      status: 'running',
      progress: 0,
      started: new Date().toISOString(),
      finished: null,
      resources: [on, ...involves].map(({ id, kind }) => ({ id, type: kind })),
      error: null,
    };
    this.#all.set(action.id, { action, listedUnder });
    const doomed = this.#outcome === 'failed';
    if (!doomed) work.begin?.();
    if (this.isByHand) this.#end(action, work, false);
    else this.#enqueue(action, work, doomed);
    return action;
  }

  #enqueue(action: Action, work: Work, doomed: boolean): void {
    const { clock, seed } = this.#environment;
    const { command, on, involves = [] } = work;
    const [least, most] = typeof work.seconds === 'number' ? [work.seconds, work.seconds] : work.seconds;
    const seconds = least + (most - least) * draw(seed, `${command} ${on.name}`);
    const queue = this.#queues.get(on) ?? [];
    this.#queues.set(on, queue);
    const run = () =>
      clock.after(seconds, () => {
        on.earliestSeconds = Math.max(...[on, ...involves].map(({ earliestSeconds }) => earliestSeconds)) + seconds;
        this.#end(action, work, doomed);
        queue.shift();
        if (queue[0]) queue[0]();
        else this.#queues.delete(on);
      });
    if (queue.push(run) === 1) run();
  }

  #end(action: Action, work: Work, doomed: boolean): void {
    try {
      if (doomed || work.follows?.status === 'error') refuse('action_failed', 'Action failed');
      work.check?.();
      work.finish?.();
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      action.error = { code: error.code, message: error.message };
      work.fail?.();
    }
    action.status = action.error ? 'error' : 'success';
    action.progress = 100;
    action.finished = new Date().toISOString();
    this.#environment.changed();
  }
}
