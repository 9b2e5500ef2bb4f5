// Hetzner's part of the cluster file.
import type * as Zod from 'zod';

/** zod is passed in, so that a script need not load it. */
export const zoneSchema = (z: typeof Zod) => ({
  sshKey: z
    .string()
    .trim()
    .min(1)
    .describe("Hetzner only. The name of an SSH key for new routers and test clients. Opens the router's port 22.")
    .optional(),
});

/** With the router it makes four servers, which leaves one of a new account's five for a builder or a successor. */
export const starter = (withControlPlanes: boolean) => `  nuremberg:
    id: 1 # 1 to 24; fixes the region's addresses for good
    provider: hcloud # needs HCLOUD_TOKEN
    location: nbg1
    zones:
      1: # each zone is a private network with a NAT router and a load balancer
${withControlPlanes ? CONTROL_PLANES : ''}\
        workers:
          general: { type: cpx32, count: 2 }
        # loadBalancer: { services: [{ port: 80 }, { port: 443 }] }
`;

const CONTROL_PLANES = `        # Three survive the loss of one, but first have Hetzner raise a new account's limit of 5 servers.
        controlPlanes: { type: cpx22, count: 1 }
`;
