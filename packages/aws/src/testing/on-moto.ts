import { afterAll, beforeAll, beforeEach } from '@jest/globals';
import { startMoto } from '../../../../test/support/moto.js';
import { consoleAt, deployment, startRecorder } from './account.js';

/** Gives each test of a `describe` an empty account on bare moto, behind a recorder. */
export function useMoto() {
  const account = { moto: undefined, recorder: undefined, hand: undefined, deploy: undefined };
  beforeAll(async () => {
    account.moto = await startMoto();
    account.recorder = await startRecorder(() => account.moto.url);
    account.hand = consoleAt(account.moto.url);
    account.deploy = (zones, options) => deployment(account.recorder.url, zones, options);
  });
  beforeEach(async () => {
    await account.moto.reset();
    Object.assign(account.recorder, { calls: [], intercept: undefined });
  });
  afterAll(async () => {
    account.recorder?.close();
    await account.moto?.stop();
  });
  return account;
}
