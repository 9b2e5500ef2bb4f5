import { COMPONENTS, type KubernetesComponent } from '../live/images.js';
import type { SecretsBundle } from '../secrets/index.js';

export interface BaseOptions {
  readonly secrets: SecretsBundle;
  readonly cluster: string;
  readonly endpoint: { readonly url: string; readonly host: string };
  readonly contract: number;
  readonly kubernetesVersion: string;
}

/** From this contract on, the hostname is a document of its own. */
export const FIRST_MULTI_DOCUMENT = 12;

/** From this contract on, so is nearly everything else. */
export const FIRST_WITH_KUBE_DOCUMENTS = 14;

export const imageOf = (component: KubernetesComponent, { kubernetesVersion }: BaseOptions) =>
  `${COMPONENTS[component].repository}:${kubernetesVersion}`;
