import { TALOS_OWNER } from './images.js';
import { AwsError, EC2, Query } from './query.js';
import { callMoto } from './upstream.js';
import { items } from './xml.js';

/** Why the sandbox cannot stand in front of the server at this URL. */
export async function motoFault(url: string): Promise<string | undefined> {
  const query = new Query(EC2, { Action: 'DescribeImages', 'Owner.1': TALOS_OWNER });
  try {
    const images = items(await callMoto(url, 'eu-central-1', query), 'imagesSet');
    return images.length > 0 ? undefined : 'holds no Talos images, as taloskit did not start it';
  } catch (error) {
    return error instanceof AwsError ? 'fails at EC2 calls' : 'does not answer';
  }
}
