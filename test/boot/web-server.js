// The lab's internet: a mirror of the folder given, and /address, which tells a client how it is seen.
// Each further argument names a file that is missing the first time it is asked for.
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { basename, join } from 'node:path';

const [folder, ...names] = process.argv.slice(2);
const missingOnce = new Set(names);

createServer(async (request, response) => {
  const name = basename(request.url);
  if (name === 'address') return response.end(request.socket.remoteAddress);
  const file = missingOnce.delete(name) ? undefined : await readFile(join(folder, name)).catch(() => undefined);
  response.statusCode = file ? 200 : 404;
  response.end(file);
}).listen(80, '0.0.0.0');
