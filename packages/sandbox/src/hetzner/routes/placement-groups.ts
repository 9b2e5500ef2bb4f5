import * as z from 'zod';
import { parse, refuse } from '../errors.js';
import type { Project } from '../project.js';
import { placementGroupView } from '../views.js';
import { collectionRoutes, named, type Routes } from './collection.js';

const creation = z.object({ ...named, type: z.literal('spread') });

export function placementGroupRoutes(project: Project): Routes {
  const { placementGroups } = project;
  return {
    ...collectionRoutes(project, { table: placementGroups, view: placementGroupView }),
    'POST /placement_groups'({ body }) {
      const { name, labels } = parse(creation, body);
      return { placement_group: placementGroupView(placementGroups.add({ name, labels, servers: new Set() })) };
    },
    'DELETE /placement_groups/{id}'({ id }) {
      const group = placementGroups.get(id);
      if (group.servers.size > 0) refuse('service_error', 'the placement group still holds servers');
      placementGroups.remove(group);
      return undefined;
    },
  };
}
