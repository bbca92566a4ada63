// A Realtime Database for tests and benchmarks, on loopback. What it does not model, it answers with "unimplemented".
import { once } from 'node:events';
import { createServer } from 'node:http';
import { WebSocketServer } from 'ws';
import { Database } from './database.js';
import { serveRest } from './rest.js';
import { serveSocket } from './socket.js';

/** Serves one database, called `name`. Any other name is not found, as on Google's service. */
export async function startRtdbServer(name = 'demo-shelflife') {
  const database = new Database();
  const sockets = new WebSocketServer({ noServer: true });
  const parse = (request) => new URL(request.url, 'http://localhost');

  const server = createServer((request, response) => {
    const url = parse(request);
    if (url.searchParams.get('ns') === name) serveRest(database, request, response, url).catch(fail);
    else response.writeHead(404).end('{"error":"404 Not Found"}');
  });
  server.on('upgrade', (request, socket, head) => {
    if (parse(request).searchParams.get('ns') !== name) return void socket.destroy();
    sockets.handleUpgrade(request, socket, head, (client) => serveSocket(database, client, request.headers.host));
  });
  // A client may be killed while it sends. Anything else is a bug in this server.
  function fail(error) {
    if (error.code !== 'ECONNRESET') throw error;
  }

  const listen = (port) => once(server.listen(port, '127.0.0.1'), 'listening');
  await listen(0);
  const { port } = server.address();

  function disconnect() {
    for (const client of sockets.clients) client.terminate();
    server.closeAllConnections();
  }

  return {
    database,
    /** The value of FIREBASE_DATABASE_EMULATOR_HOST. */
    host: `127.0.0.1:${port}`,
    /** The `databaseURL` of an app. */
    url: `http://127.0.0.1:${port}/?ns=${name}`,
    /** Cuts every connection. */
    disconnect,
    /** Goes away, and keeps its data for `restart`. */
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      disconnect();
      await closed;
    },
    restart: () => listen(port),
  };
}
