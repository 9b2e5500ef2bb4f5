import * as z from 'zod';
import { EMPTY_SCHEMATIC, TALOS_VERSIONS } from '../../image-factory.js';
import { parse, refuse } from '../errors.js';
import type { Image } from '../model.js';
import type { Project } from '../project.js';
import { imageView } from '../views.js';
import { checkUnprotected, collectionRoutes, type Routes } from './collection.js';

const ARCHITECTURES = ['x86', 'arm'] as const;

/** Each minor release's first and last, and the ones in between that upgrades are rehearsed with. */
const SNAPSHOT_VERSIONS = TALOS_VERSIONS.filter(
  (version, i) =>
    version.endsWith('.0') ||
    (TALOS_VERSIONS[i + 1] ?? '.0').endsWith('.0') ||
    ['v1.12.6', 'v1.13.8'].includes(version),
);

export function addInitialImages({ images }: Project, withSnapshots: boolean): void {
  const add = (fields: Parameters<typeof images.add>[0]) => Object.assign(images.add(fields), { createdAt: -Infinity });
  for (const architecture of ARCHITECTURES) {
    const common = { architecture, status: 'available' } as const;
    for (const name of ['debian-12', 'debian-13']) {
      add({ ...common, name, description: name, type: 'system', diskSize: 5, disk: { system: 'debian' } });
    }
    for (const version of withSnapshots ? SNAPSHOT_VERSIONS : []) {
      const labels = {
        'taloskit/role': 'talos-image',
        'taloskit/talos-version': version,
        'taloskit/schematic': EMPTY_SCHEMATIC.slice(0, 32),
      };
      const disk = { system: 'talos', version, schematic: EMPTY_SCHEMATIC } as const;
      add({ ...common, name: '', description: `Talos ${version}`, type: 'snapshot', diskSize: 20, labels, disk });
    }
  }
}

export function imageRoutes(project: Project): Routes {
  const { images } = project;
  const updated = (image: Image, body: unknown) => {
    image.description = parse(z.object({ description: z.string().optional() }), body).description ?? image.description;
  };
  return {
    ...collectionRoutes(project, {
      table: images,
      view: imageView,
      filters: ['type', 'status', 'architecture'],
      updated,
    }),
    'DELETE /images/{id}'({ id }) {
      const image = images.get(id);
      if (image.type === 'system') refuse('forbidden', 'system images cannot be deleted');
      checkUnprotected(image);
      images.remove(image);
      return undefined;
    },
  };
}
