// Hetzner's word on stock is only a forecast, so an order is tried whatever it says.
import type { ServerSpec } from '@taloskit/cloud-kit';
import { TaloskitError, abridge, type CallOptions } from '@taloskit/core';
import { imageFor, isInStock, isRetired, monthlyPrice, onSale, type Catalog } from './catalog.js';
import type { Project } from './project.js';
import type { Image, LiveServer, Resource, ServerType } from './wire.js';

/** A type and place, with an image that boots there. */
export interface Offer {
  readonly type: ServerType;
  readonly location: string;
  readonly image: Pick<Image, 'id'>;
}

export const MOST_TYPES_TRIED = 8;
/** A fallback stays for good, so it may cost at most this many times as much as the first choice. */
const DEAREST_FALLBACK = 4;

/** For a router or test client whose type is left to us. Best first. */
export function defaultOffers({ location, image: wanted }: ServerSpec, catalog: Catalog): Offer[] {
  const offers = onSale(catalog, location).flatMap((type) => {
    const image = imageFor(catalog, type, wanted);
    return image ? [{ type, location, image }] : [];
  });
  const price = (offer?: Offer) => monthlyPrice(offer?.type, location) ?? Infinity;
  return offers.filter((it) => price(it) <= price(offers[0]) * DEAREST_FALLBACK).slice(0, MOST_TYPES_TRIED);
}

export const isSoldOut = (error: unknown): error is TaloskitError => error instanceof TaloskitError && error.soldOut;

/** Makes the server from the first offer for which Hetzner has room. */
export async function orderFirst(
  project: Project,
  { body, offers }: { body: Omit<Resource, 'id'>; offers: readonly Offer[] },
  options: CallOptions,
): Promise<LiveServer> {
  for (const [index, { type, location, image }] of offers.entries()) {
    const choice = { server_type: type.name, location, image: String(image.id) };
    try {
      return await project.create('servers', { ...body, ...choice }, options);
    } catch (error) {
      const next = offers[index + 1];
      if (!next || !isSoldOut(error)) throw error;
      const message = `Hetzner has no ${type.name} in ${location} now, so ${body.name} is tried as a ${next.type.name}.`;
      options.onProgress?.({ type: 'notice', message });
    }
  }
  throw new Error(`${body.name} was ordered with no offer.`);
}

/** Continues the server's name or path. */
export function describeShortage({ type: name, location }: ServerSpec, catalog: Catalog): string {
  if (name === undefined) return `needs a server, but ${location} has no small one to give; name a type, or try later`;
  const local = catalog.serverTypes.find((it) => it.name === name)?.locations.find((it) => it.name === location);
  const why = !local ? 'not offered' : isRetired(local) ? 'retired' : 'out of stock';
  return `uses the type ${name}, which is ${why} in ${location}${alternatives(name, location, catalog)}`;
}

/** The plan's notice, if the type is said to be out of stock. */
export function doubtAbout(type: ServerType, location: string, catalog: Catalog): string | undefined {
  if (isInStock(type, location)) return undefined;
  const listing = `Hetzner lists ${type.name} as out of stock in ${location}${alternatives(type.name, location, catalog)}`;
  return `${listing}. That list is often wrong, so the type is tried all the same.`;
}

function alternatives(name: string, location: string, catalog: Catalog): string {
  const type = catalog.serverTypes.find((it) => it.name === name);
  const elsewhere = catalog.locations
    .map((it) => it.name)
    .filter((it) => it !== location && type && isInStock(type, it));
  const others = onSale(catalog, location).flatMap((it) => (it !== type && isInStock(it, location) ? it.name : []));
  const remedy = others.length > 0 ? `in stock there: ${abridge(others, 20).join(', ')}` : 'try later or elsewhere';
  return `${elsewhere.length > 0 ? ` (${elsewhere.join(', ')} still have it)` : ''}; ${remedy}`;
}
