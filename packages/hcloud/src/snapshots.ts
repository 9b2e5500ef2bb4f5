// Finds the Talos snapshot for each node that will be made, or plans to build it.
import { LABELS, type Wanted } from '@taloskit/cloud-kit';
import { groupBy, parseVersion, problemsError } from '@taloskit/core';
import type { Architecture, CallOptions, Labels, TalosImage } from '@taloskit/core';
import type { Ref } from '@taloskit/engine';
import { imageFactory, schematicFor, schematicId } from '@taloskit/image-factory';
import { sortBy } from 'es-toolkit/array/sortBy';
import { uniq } from 'es-toolkit/array/uniq';
import { boots, imageFor, isInStock, onSale, type Catalog } from './catalog.js';
import type { Order } from './choices.js';
import { buildSnapshot } from './image-builder.js';
import type { Project } from './project.js';
import { MOST_TYPES_TRIED, type Offer } from './stock.js';
import type { HetznerArchitecture, Image } from './wire.js';

const ROLE = 'talos-image';
/** The rescue system runs from memory, and is not known to start in less. */
const RESCUE_MEMORY_GB = 2;
const ARCHITECTURES: Record<HetznerArchitecture, Architecture> = { x86: 'amd64', arm: 'arm64' };

/** They name no cluster, as a project's clusters share snapshots. A label holds only half of a schematic's id. */
function snapshotLabels(talos: TalosImage): Labels {
  return {
    [LABELS.role]: ROLE,
    'taloskit/talos-version': parseVersion(talos.version).tag,
    'taloskit/schematic': schematicId(schematicFor(talos)).slice(0, 32),
  };
}

/** Without labels, those of every Talos version. */
export function listSnapshots(project: Project, options: CallOptions, labels: Labels = { [LABELS.role]: ROLE }) {
  const selector = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return project.api.list('images', { type: 'snapshot', label_selector: selector.join(',') }, options);
}

interface Context {
  readonly project: Project;
  readonly catalog: Catalog;
  /** The removals of what earlier builds left. */
  readonly debris: readonly Ref[];
}

export interface BootImage {
  /** Absent until it is built. */
  id?: number;
  readonly build?: Wanted;
}

/** By server name. Nodes of one architecture share a build. */
export async function imagesFor(
  orders: readonly Order[],
  context: Context,
  options: CallOptions,
): Promise<Map<string, BootImage>> {
  const { project } = context;
  const { talos, imageFactoryUrl: url } = project.settings;
  const labels = snapshotLabels(talos);
  const snapshots = orders.every(({ image }) => image) ? [] : await listSnapshots(project, options, labels);
  const images = new Map<string, BootImage>();
  const lacking = orders.filter(({ spec, type, image = usable(snapshots, [type]) }) => {
    if (image) images.set(spec.name, { id: image.id });
    return !image;
  });
  if (lacking.length > 0 && talos.extensions?.length) {
    await imageFactory({ url }).checkExtensions(parseVersion(talos.version).tag, talos.extensions, options);
  }
  for (const [architecture, sharers] of groupBy(lacking, ({ type }) => ARCHITECTURES[type.architecture])) {
    const build = planBuild(architecture, sharers, context);
    for (const { spec } of sharers) images.set(spec.name, build);
  }
  return images;
}

/** The oldest, so that two that were built at once do not alternate. */
function usable(snapshots: readonly Image[], types: readonly Order['type'][]): Image | undefined {
  const fits = (image: Image) => image.status === 'available' && types.every((type) => boots(image, type));
  return snapshots.filter(fits).sort((a, b) => a.id - b.id)[0];
}

function planBuild(architecture: Architecture, orders: readonly Order[], context: Context): BootImage {
  const { project, catalog, debris: dependsOn } = context;
  const { talos } = project.settings;
  const labels = snapshotLabels(talos);
  const name = `talos-${parseVersion(talos.version).tag}-${architecture}`;
  const { builders, growsTo } = buildersFor(orders, catalog);
  const [first] = builders;
  const message =
    "must be built, but no Debian image boots a type that could build it; give a snapshot's id as `image`";
  if (!first) throw problemsError('The Hetzner set-up', [{ path: name, message }]);
  const types = uniq(orders.map(({ type }) => type));
  const create = async (options: CallOptions) => {
    // An interrupted run's snapshot may have been finished since.
    const found = usable(await listSnapshots(project, options, labels), types);
    const build = { architecture, builders, growsTo, description: name, labels };
    image.id = (found ?? (await buildSnapshot(project, build, options))).id;
  };
  const summary = `built on a temporary ${growsTo ?? first.type.name} in ${first.location}`;
  const image: BootImage = { build: { kind: 'snapshot', name, summary, dependsOn, create } };
  return image;
}

/** Where the nodes are, as a distant snapshot boots slowly. Smallest disk first, as no smaller one can boot it. */
function buildersFor(orders: readonly Order[], catalog: Catalog): { builders: Offer[]; growsTo?: string } {
  const offers = uniq(orders.map(({ spec }) => spec.location)).flatMap((location) =>
    onSale(catalog, location).flatMap((type) => {
      const image = imageFor(catalog, type);
      return image && type.architecture === orders[0]?.type.architecture ? [{ type, location, image }] : [];
    }),
  );
  const ranked = sortBy(offers, [({ type, location }) => Number(!isInStock(type, location)), ({ type }) => type.disk]);
  const fits = ({ type }: Offer) => orders.every((order) => type.disk <= order.type.disk);
  const roomy = ranked.filter(({ type }) => type.memory >= RESCUE_MEMORY_GB);
  if (roomy.some(fits)) return { builders: roomy.filter(fits).slice(0, MOST_TYPES_TRIED) };
  const small = ranked.find(fits);
  const larger = roomy.find(({ location }) => location === small?.location);
  return small && larger ? { builders: [small], growsTo: larger.type.name } : { builders: [] };
}
