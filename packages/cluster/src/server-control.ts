import { runSteps, type CallOptions, type Step } from '@taloskit/core';
import { assemble, driverOf, keyOf, serverRef } from '@taloskit/engine';
import type { Intent, ObservedClouds, Plan, Proposal, ServerControl } from '@taloskit/engine';

/** `replan` gives the clouds' proposals as of now. */
export function serverControl(
  clouds: ObservedClouds,
  replan: (options: CallOptions) => Promise<Proposal[]>,
): ServerControl {
  // Workers of one batch may need the same thing, such as an image that is yet to be built.
  const started = new Map<string, Promise<unknown>>();
  const shared = (step: Step): Step => ({
    ...step,
    run(options) {
      const running = started.get(step.change.id) ?? step.run(options);
      started.set(step.change.id, running);
      return running;
    },
  });
  return {
    retire: (server, options) => driverOf(clouds, server).retireServer(server, options),
    delete: (server, options) => driverOf(clouds, server).deleteServer(server, options),
    resize: (server, type, options) => driverOf(clouds, server).resizeServer(server, type, options),
    async recreate({ name, role, zone }, options) {
      const onProgress: CallOptions['onProgress'] = (event) => {
        if (['waiting', 'notice', 'debug'].includes(event.type)) options.onProgress?.(event);
      };
      const isServer = ({ ref }: Intent) => keyOf(ref) === keyOf(serverRef(name));
      let { plan, bind } = assemble(await replan(options));
      const prerequisites = neededFor(plan, isServer).filter((intent) => !isServer(intent));
      await runSteps(bind(prerequisites).map(shared), { ...options, onProgress });
      // Another worker's plan may have made them, and this one would not know their ids.
      if (prerequisites.length > 0) ({ plan, bind } = assemble(await replan(options)));
      // A router works only with all of its zone's plumbing.
      const own = neededFor(plan, (intent) => (role === 'router' ? intent.zone === zone : isServer(intent)));
      await runSteps(bind(own), { ...options, onProgress });
    },
  };
}

/** The provisioning that passes the test, and all that it waits for. */
function neededFor({ intents }: Plan, isWanted: (intent: Intent) => boolean): Intent[] {
  const provision = intents.filter(({ phase }) => phase === 'provision');
  const byKey = new Map(provision.map((intent) => [keyOf(intent.ref), intent]));
  const needed = new Set(provision.filter(isWanted));
  for (const { after = [] } of needed) {
    for (const dependency of after.flatMap((ref) => byKey.get(keyOf(ref)) ?? [])) needed.add(dependency);
  }
  return [...needed];
}
