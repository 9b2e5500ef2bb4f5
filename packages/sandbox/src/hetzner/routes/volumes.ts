import * as z from 'zod';
import { LOCATIONS, lookUp } from '../catalogue.js';
import { invalid, parse, refuse } from '../errors.js';
import type { Project } from '../project.js';
import { volumeView } from '../views.js';
import { checkUnprotected, collectionRoutes, idOrName, named, type Routes } from './collection.js';

const creation = z.object({
  ...named,
  size: z.int().min(10).max(10240),
  location: idOrName.optional(),
  server: z.int().optional(),
});

export function volumeRoutes(project: Project): Routes {
  const { volumes, actions } = project;
  return {
    ...collectionRoutes(project, { table: volumes, view: volumeView }),
    'POST /volumes'({ body }) {
      const { name, labels, size, ...request } = parse(creation, body);
      const server = request.server ? project.servers.field('server', request.server) : undefined;
      if (!server === !request.location) invalid('location', 'give either a location or a server');
      const location = server?.location ?? lookUp(LOCATIONS, 'location', request.location ?? '');
      const on = volumes.add({ name, labels, size, location, server });
      const action = actions.start({ command: 'create_volume', seconds: 2, on, fail: () => volumes.remove(on) });
      return { volume: volumeView(on, project), action, next_actions: [] };
    },
    'POST /volumes/{id}/actions/detach'({ id }) {
      const on = volumes.get(id);
      return {
        action: actions.start({ command: 'detach_volume', seconds: 3, on, finish: () => (on.server = undefined) }),
      };
    },
    'DELETE /volumes/{id}'({ id }) {
      const volume = volumes.get(id);
      checkUnprotected(volume);
      if (volume.server) refuse('service_error', 'the volume is still attached to a server');
      actions.checkIdle(volume);
      volumes.remove(volume);
      return undefined;
    },
  };
}
