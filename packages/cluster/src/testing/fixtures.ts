import { generateSecrets } from '@taloskit/talos-config';
import { open } from '../context.js';

export const secrets = await generateSecrets({ serviceAccountKey: 'p256' });

/** The definition of a spec whose zones each have so many control planes, with an address reserved for each. */
export async function defined(controlPlanes = [3], more = {}) {
  const zones = controlPlanes.map((count, index) => [index + 1, { controlPlanes: { type: 'cpx22', count } }]);
  const regions = { r: { id: 1, provider: 'hcloud', location: 'nbg1', zones: Object.fromEntries(zones) } };
  const spec = { name: 'demo', talos: { version: 'v1.13.9' }, kubernetes: { version: 'v1.36.3' }, regions, ...more };
  const { definition } = await open(spec, { env: {} });
  const reserved = Object.entries(definition.drivers[0].standIns).map(([zone, platform], index) => [
    zone,
    { ...platform, reserved: true, endpoint: `192.0.2.${index + 1}`, router: `192.0.2.${index + 101}` },
  ]);
  return { definition, platforms: Object.fromEntries(reserved) };
}
