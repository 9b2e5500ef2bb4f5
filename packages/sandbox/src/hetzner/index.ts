import type { ImageFactory } from '../image-factory.js';
import { serveHttp } from '../serve.js';
import type { Traffic } from '../traffic.js';
import { apiHandler, type Exchange } from './api.js';
import { HetznerControls, copyOf } from './controls.js';
import { publicEdge } from './edge.js';
import { Project, type ProjectOptions } from './project.js';
import { RateLimit } from './rate-limit.js';
import { Router } from './router.js';
import { addInitialImages } from './routes/images.js';

interface HetznerOptions extends ProjectOptions {
  readonly traffic: Traffic;
  readonly factory: ImageFactory;
  readonly snapshots: boolean;
  readonly allowance: number | undefined;
}

export async function startHetzner({ traffic, factory, snapshots, allowance, ...options }: HetznerOptions) {
  const project = new Project(options);
  addInitialImages(project, snapshots);
  const router = new Router(project);
  const rateLimits = { actions: new RateLimit(options.clock, 7200), others: new RateLimit(options.clock, 3600) };
  if (allowance !== undefined) rateLimits.others.remaining = allowance;
  const observers = new Set<(exchange: Exchange) => void>();
  const controls = new HetznerControls(project, router, rateLimits, observers);

  options.world.addEdge(
    publicEdge(project, (server, socket) => {
      import('./rescue/ssh.js').then(
        ({ serveRescue }) => serveRescue({ project, factory, server }, socket),
        (error: unknown) => socket.destroy(error as Error),
      );
    }),
  );

  const observe = (exchange: Exchange) => {
    for (const observer of observers) observer({ ...exchange, response: copyOf(exchange.response) });
  };
  const service = await serveHttp(apiHandler({ router, traffic, rateLimits, tokens: controls, observe }));
  return { ...service, url: `${service.url}/v1`, controls };
}
