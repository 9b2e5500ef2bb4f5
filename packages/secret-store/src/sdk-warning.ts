import { createRequire } from 'node:module';

/**
 * The AWS SDK warns once that its later releases drop Node 20, which does not concern the pinned one.
 * Call this before constructing a client: it marks that warning as already given.
 */
export function silenceNodeSupportWarning(): void {
  try {
    // Resolved from the client, since an installation can hold several copies of the SDK's core.
    const fromClient = createRequire(createRequire(import.meta.url).resolve('@aws-sdk/client-secrets-manager'));
    const { state } = fromClient('@aws-sdk/core/client') as { state: { warningEmitted: boolean } };
    state.warningEmitted = true;
  } catch {
    // In a bundle, or with a core that has dropped the flag, the warning is printed and nothing else changes.
  }
}
