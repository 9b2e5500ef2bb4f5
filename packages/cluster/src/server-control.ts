import {
  runSteps,
  type CallOptions,
  type CloudDriver,
  type Server,
  type ServerControl,
  type Step,
} from '@taloskit/core';

export function driverOf(drivers: readonly CloudDriver[], { provider }: Server): CloudDriver {
  const driver = drivers.find((each) => each.provider === provider);
  if (!driver) throw new Error(`No driver for ${provider}.`);
  return driver;
}

/** `planAgain` gives the clouds' additive steps as of now. */
export function serverControl(
  drivers: readonly CloudDriver[],
  planAgain: (options: CallOptions) => Promise<readonly Step[]>,
): ServerControl {
  // Workers of one batch may need the same step, such as an image that is yet to be built.
  const started = new Map<string, Promise<unknown>>();
  const once = (step: Step): Step => ({
    ...step,
    run(options) {
      const running = started.get(step.change.id) ?? step.run(options);
      started.set(step.change.id, running);
      return running;
    },
  });
  return {
    retire: (server, options) => driverOf(drivers, server).retireServer(server, options),
    delete: (server, options) => driverOf(drivers, server).deleteServer(server, options),
    resize: (server, type, options) => driverOf(drivers, server).resizeServer(server, type, options),
    async recreate(server, options) {
      const steps = await planAgain(options);
      const onProgress: CallOptions['onProgress'] = (event) => {
        if (['waiting', 'notice', 'debug'].includes(event.type)) options.onProgress?.(event);
      };
      await runSteps(stepsFor(server, steps).map(once), { ...options, onProgress });
    },
  };
}

/** What makes one server work: for a router all of its zone's plumbing, for a node only its own steps. */
function stepsFor({ name, role, zone }: Server, steps: readonly Step[]): Step[] {
  const byId = new Map(steps.map((step) => [step.change.id, step]));
  const needed = new Set(
    steps.filter(({ change }) => (role === 'router' ? change.zone === zone : change.name === name)),
  );
  for (const step of needed) {
    for (const dependency of (step.after ?? []).flatMap((id) => byId.get(id) ?? [])) needed.add(dependency);
  }
  return [...needed];
}
