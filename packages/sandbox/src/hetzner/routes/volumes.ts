import * as z from 'zod';
import { LOCATIONS, lookUp, type Location } from '../catalogue.js';
import { invalid, parse, refuse } from '../errors.js';
import type { Volume } from '../model.js';
import type { Project } from '../project.js';
import { volumeView } from '../views.js';
import { checkUnprotected, collectionRoutes, idOrName, named, type Routes } from './collection.js';

const sizing = z.object({ size: z.int().min(10).max(10240) });
const creation = z.object({
  ...named,
  ...sizing.shape,
  format: z.enum(['ext4', 'xfs']).nullable().default(null),
  location: idOrName.optional(),
  server: z.int().optional(),
});

/** A server is named in one of two ways, the newer first. */
const attachment = z.union([
  z.object({ assignee: z.object({ type: z.literal('server'), id: z.int() }) }).transform(({ assignee }) => assignee.id),
  z.object({ server: z.int() }).transform(({ server }) => server),
]);

export function checkAttachable(volume: Volume, location: Location): void {
  if (volume.server) refuse('volume_already_attached', 'the volume is attached to a server');
  if (volume.location !== location) refuse('service_error', 'the server and the volume are in different locations');
}

export function volumeRoutes(project: Project): Routes {
  const { volumes, actions } = project;
  return {
    ...collectionRoutes(project, { table: volumes, view: volumeView }),
    'POST /volumes'({ body }) {
      const { name, labels, size, format, ...request } = parse(creation, body);
      const server = request.server ? project.servers.field('server', request.server) : undefined;
      if (!server === !request.location) invalid('location', 'give either a location or a server');
      const location = server?.location ?? lookUp(LOCATIONS, 'location', request.location ?? '');
      const on = volumes.add({ name, labels, size, format, location, server });
      const action = actions.start({ command: 'create_volume', seconds: 2, on, fail: () => volumes.remove(on) });
      return { volume: volumeView(on, project), action, next_actions: [] };
    },
    'POST /volumes/{id}/actions/attach'({ id, body }) {
      const [on, server] = [volumes.get(id), project.servers.get(parse(attachment, body))];
      const check = () => {
        if (on.server !== project.servers.get(server.id)) checkAttachable(on, server.location);
      };
      const finish = () => (on.server = server);
      return { action: actions.start({ command: 'attach_volume', seconds: 3, on, involves: [server], check, finish }) };
    },
    'POST /volumes/{id}/actions/resize'({ id, body }) {
      const [on, { size }] = [volumes.get(id), parse(sizing, body)];
      if (size <= on.size) invalid('size', 'must be larger than it is now');
      return { action: actions.start({ command: 'resize_volume', seconds: 3, on, finish: () => (on.size = size) }) };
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
