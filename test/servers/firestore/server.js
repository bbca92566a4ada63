// A Firestore for tests: gRPC on the protos that ship with Google's SDK, on loopback and in memory. It follows
// Google's documentation, and answers "unimplemented" to all that it does not model.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Metadata, Server, ServerCredentials } from '@grpc/grpc-js';
import { fromJSON } from '@grpc/proto-loader';
import { adminMethods } from './admin-service.js';
import { dataMethods } from './data-service.js';
import { Database } from './database.js';
import { listen } from './listen.js';

const require = createRequire(import.meta.url);

/** Requests with this header set a test up: they are not billed, logged, intercepted or refused. */
export const PRIVILEGED = { 'x-test-privileged': 'yes' };

function definitionOf(file, service) {
  const protos = require(join(require.resolve('@google-cloud/firestore'), '../../protos', file));
  return fromJSON(protos, { longs: String, enums: String, oneofs: true })[service];
}

/** Gives `{ host, database(project, id), close() }`. A database exists from when it is first named. */
export async function startFirestore({ port = 0 } = {}) {
  const databases = new Map();
  function named(resource) {
    const name = resource.split('/').slice(0, 4).join('/');
    if (!databases.has(name)) databases.set(name, new Database(name));
    return databases.get(name);
  }

  async function serve(method, call, request, work) {
    const database = named(request.database ?? request.parent ?? request.name);
    if (call.metadata.get('x-test-privileged').length > 0) {
      return work(database, request, { privileged: true, usage: { reads: 0, writes: 0, deletes: 0 } });
    }
    database.calls.push(method);
    await database.runHooks(method, request, false);
    const reply = work(database, request, database);
    await database.runHooks(method, request, true);
    return reply;
  }

  function handlerOf(method, work, { responseStream }) {
    return async (call, respond) => {
      // Without headers, the SDK takes any error for a lost connection and tries again for seconds.
      call.sendMetadata(new Metadata());
      try {
        const reply = await serve(method, call, call.request, work);
        if (!responseStream) return respond(null, reply);
        for (const message of reply) call.write(message);
        call.end();
      } catch (error) {
        if (responseStream) call.emit('error', error);
        else respond(error);
      }
    };
  }

  function Listen(call) {
    const start = (database, { addTarget }, caller) => call.writable && listen(database, addTarget, call, caller);
    call.on('data', (request) => serve('Listen', call, request, start).catch((error) => call.emit('error', error)));
    call.on('end', () => call.end());
  }

  const server = new Server({ 'grpc.max_receive_message_length': -1 });
  for (const [definition, methods, others] of [
    [definitionOf('v1.json', 'google.firestore.v1.Firestore'), dataMethods, { Listen }],
    [definitionOf('admin_v1.json', 'google.firestore.admin.v1.FirestoreAdmin'), adminMethods, {}],
  ]) {
    const handlers = Object.entries(methods).map(([name, work]) => [name, handlerOf(name, work, definition[name])]);
    server.addService(definition, { ...Object.fromEntries(handlers), ...others });
  }
  const bound = await promisify(server.bindAsync).call(server, `127.0.0.1:${port}`, ServerCredentials.createInsecure());

  return {
    host: `127.0.0.1:${bound}`,
    database: (project, id = '(default)') => named(`projects/${project}/databases/${id}`),
    close: () => server.forceShutdown(),
  };
}
