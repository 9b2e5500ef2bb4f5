import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { expect, test } from '@jest/globals';
import { fast } from '../../../packages/secret-store/src/testing/contract.js';

/** Passes requests on to `target`, but for the first decisive one runs `disturb` and drops the connection. */
async function lossyProxy(target: string, isDecisive, disturb) {
  let isSpent = false;
  const server = createServer(async (incoming, outgoing) => {
    const { method, headers } = incoming;
    const body = await buffer(incoming);
    const forward = async () =>
      (await once(request(target + incoming.url, { method, headers }).end(body), 'response'))[0];
    if (isSpent || !isDecisive(incoming)) {
      const answer = await forward();
      return answer.pipe(outgoing.writeHead(answer.statusCode, answer.headers));
    }
    isSpent = true;
    await disturb(async () => buffer(await forward()));
    outgoing.destroy();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** `open(name, url)` gives the store behind that URL. `isDecisive` tells the request that makes a write count. */
export function lostReplyContract({ open, url, isDecisive }) {
  const cases = [
    ['landed', true, 'ours', (send) => send()],
    ['never arrived', true, 'ours', () => undefined],
    ['landed and was written over', true, 'theirs', (send, rival) => send().then(rival)],
    ['lost to another', false, 'theirs', (_, rival) => rival()],
  ];
  test.each(['first', 'later'].flatMap((which) => cases.map((each) => [which, ...each])))(
    'with its reply lost, a %s note that %s gives %s',
    async (which, fate, result, held, disturb) => {
      const name = `${which}-${fate}`.replaceAll(' ', '-');
      const { note } = open(name, url());
      const version = async () => (await note.read(fast))?.version;
      const write = async (text) => note.write(text, { ...fast, expected: await version() });
      if (which === 'later') await write('old');
      const proxy = await lossyProxy(url(), isDecisive, (send) => disturb(send, () => write('theirs')));
      try {
        expect(await open(name, proxy.url).note.write('ours', { ...fast, expected: await version() })).toBe(result);
        expect((await note.read(fast)).value).toBe(held);
      } finally {
        proxy.close();
      }
    },
  );
}
