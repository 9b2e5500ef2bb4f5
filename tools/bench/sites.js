import { networkZone } from 'taloskit/network-zone';

/** A cluster file's regions, zone by zone. */
export const sitesOf = (regions, layout) =>
  Object.entries(regions).flatMap(([name, { id, location, zones }]) =>
    Object.entries(zones).map(([number, machines]) => {
      return { location, machines, zone: networkZone({ layout, region: { name, id }, zone: Number(number) }) };
    }),
  );
