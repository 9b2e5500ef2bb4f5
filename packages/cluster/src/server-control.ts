import { TaloskitError, hasCode, messageOf } from '@taloskit/core';
import { driverOf, planClouds } from '@taloskit/engine';
import type { CloudGoal, Permissions, Server, ServerControl } from '@taloskit/engine';
import { observeInfrastructure, type Context } from './context.js';
import { readyToForget } from './discovery.js';
import { serverMaker } from './server-maker.js';

export function serverControl(
  context: Context,
  goal: CloudGoal,
  { allowDeleteFirst }: Permissions,
): Required<ServerControl> {
  const { makeSuccessor, recreate } = serverMaker(async (assumeRetiring, options) => {
    const clouds = await observeInfrastructure(context, { ...options, assumeRetiring });
    const proposals = await planClouds({ ...goal, ...clouds }, options);
    return [...proposals, ...proposals.flatMap(({ successors }) => successors ?? [])];
  });

  return {
    protectionOf: async (server, options) => driverOf(goal, server).protectionOf?.(server, options),
    retire: (server, options) => driverOf(goal, server).retireServer(server, options),
    resize: (server, type, options) => driverOf(goal, server).resizeServer(server, type, options),
    recreate,

    async delete(server, options) {
      const forget = server.role === 'router' ? undefined : await readyToForget(context, goal.bootConfigs, options);
      await driverOf(goal, server).deleteServer(server, options);
      await forget?.([server], options);
    },

    async prepare(server, options) {
      if (!driverOf(goal, server).makesSuccessors) return;
      try {
        await makeSuccessor(server, options);
      } catch (error) {
        if (!hasCode(error, 'quota') || !allowDeleteFirst) throw explainNoSuccessor(server, error);
        options.onProgress?.({ type: 'notice', message: `The quota is reached, so ${server.name} is deleted first.` });
      }
    },
  };
}

function explainNoSuccessor({ name }: Server, error: unknown): unknown {
  if (!(error instanceof TaloskitError) || !hasCode(error, 'quota', 'unavailable')) return error;
  const { code, serviceCode, hint = '' } = error;
  const choice =
    code === 'quota'
      ? `Or pass --allow-delete-first, and risk that ${name} goes and none comes.`
      : '--allow-delete-first helps only at a quota.';
  const message = `${name} is left as it is, since its successor cannot be made: ${messageOf(error.cause ?? error)}`;
  return new TaloskitError(message, { code, serviceCode, hint: `${hint} ${choice}`, cause: error });
}
