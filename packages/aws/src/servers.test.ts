import { expect, test } from '@jest/globals';
import { resource } from './resources.js';
import { stateOf } from './servers.js';

test.each([
  ['Server.InternalError', 'unavailable', 'on the side of AWS'],
  ['Client.VolumeLimitExceeded', 'quota', '(gp3) volumes'],
  ['Client.InternalError', 'failed', 'the key that encrypts'],
  ['Client.UserInitiatedShutdown', 'failed', 'make a new one'],
  [undefined, 'failed', 'make a new one'],
])('a server terminated with %s gets the hint that fits', (Code, code, hint) => {
  const details = { State: { Name: 'terminated' }, StateReason: { Code } };

  expect(() => stateOf(resource('server', details, { id: 'i-1', labels: {} }))).toThrow(
    expect.objectContaining({ code, serviceCode: Code, hint: expect.stringContaining(hint) }),
  );
});
