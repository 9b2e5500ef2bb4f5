import { once } from 'node:events';
import { createServer } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { connect } from 'node:net';

/** Listens on loopback, with TLS if given its settings. `close` also ends every connection. */
export async function listen(handler, tls = undefined) {
  const server = tls ? createTlsServer(tls, handler) : createServer(handler);
  const sockets = new Set();
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  return { server, port: server.address().port, close };
}

/**
 * A proxy that takes every host for 127.0.0.1, so that tests can use names which lead nowhere without it.
 * `answers` are given first, in turn, each a status or "hang". `seen` has every request, whether for a tunnel or not.
 */
export async function startProxy() {
  const proxy = { seen: [], answers: [], open: new Set() };
  const note = ({ url, headers }) => proxy.seen.push({ target: url, login: headers['proxy-authorization'] });
  const { server, port, close } = await listen((request, response) => {
    note(request);
    response.writeHead(405).end();
  });
  server.on('connect', (request, socket) => {
    note(request);
    proxy.open.add(socket.on('end', () => socket.destroy()).on('close', () => proxy.open.delete(socket)));
    const answer = proxy.answers.shift();
    if (answer === 'hang') return socket.resume();
    if (answer) return socket.end(`HTTP/1.1 ${answer} No\r\n\r\n`);
    const onward = connect(Number(request.url.split(':').at(-1)), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    onward.on('error', () => socket.destroy());
    socket.on('close', () => onward.destroy());
  });
  return Object.assign(proxy, { url: `http://127.0.0.1:${port}`, close });
}
