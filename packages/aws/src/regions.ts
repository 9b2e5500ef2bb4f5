import { nearestName, throwProblems, type CallOptions } from '@taloskit/core';
import type { Api } from './api.js';
import { ec2 } from './requests.js';
import type { Zone } from './zone.js';

/** Spares a request for the usual regions. Any other name is checked with AWS, so new regions work. */
const WELL_KNOWN =
  /^(af-south-1|ap-(east-[12]|northeast-[123]|south-[12]|southeast-[1-7])|ca-(central|west)-1|eu-(central-[12]|north-1|south-[12]|west-[123])|il-central-1|me-(central|south)-1|mx-central-1|sa-east-1|us-(east|west)-[12])$/;
/** These have accounts of their own, which the region we would ask does not know. */
const OTHER_PARTITIONS = /^(cn|us-gov|eusc|\w+-iso\w?)-/;

/** A region that does not exist has no endpoint to say so, so another is asked. */
export async function checkRegions(zones: readonly Zone[], apiOf: (region: string) => Api, options: CallOptions) {
  const unknown = zones.filter(({ location }) => !WELL_KNOWN.test(location) && !OTHER_PARTITIONS.test(location));
  if (unknown.length === 0) return;
  const asked = zones.find(({ location }) => WELL_KNOWN.test(location))?.location ?? 'us-east-1';
  const { Regions = [] } = await apiOf(asked).call(ec2('DescribeRegions', { AllRegions: true }), options);
  const names = Regions.map(({ RegionName = '' }) => RegionName).sort();
  const problems = unknown
    .filter(({ location }) => !names.includes(location))
    .map(({ name, location }) => {
      const nearest = nearestName(location, names);
      const remedy = nearest ? `did you mean "${nearest}"?` : `use one of ${names.join(', ')}`;
      return { path: `${name}.location`, message: `is "${location}", which is not an AWS region; ${remedy}` };
    });
  throwProblems('The AWS configuration', problems);
}
