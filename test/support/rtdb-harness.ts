import { randomUUID } from 'node:crypto';
import { deleteApp, initializeApp } from 'firebase-admin/app';
import { getDatabase } from 'firebase-admin/database';
import { rtdb } from '../../src/stores/rtdb/index.ts';
import { startRtdbServer } from '../servers/rtdb/server.js';
import type { Harness } from './stores.ts';

/** Google's emulator, if one is named. Tests that need faults or counts ask for the test server all the same. */
const EMULATOR = process.env.FIREBASE_DATABASE_EMULATOR_HOST;
// The SDK would send every app to that one host.
delete process.env.FIREBASE_DATABASE_EMULATOR_HOST;

function datesAsMillis(key, value) {
  return this[key] instanceof Date ? this[key].getTime() : value;
}

async function open(emulator?: string) {
  const name = `demo-${randomUUID()}`;
  const server = emulator ? undefined : await startRtdbServer(name);
  const host = emulator ?? server.host;
  const app = initializeApp({ projectId: name, databaseURL: `http://${host}/?ns=${name}` }, name);
  const client = getDatabase(app);
  const store = rtdb(client);
  const rules = {};

  async function rest(method, path, body = undefined) {
    const address = `http://${host}/${path.split('/').map(encodeURIComponent).join('/')}.json?ns=${name}`;
    const headers = { authorization: 'Bearer owner' };
    const response = await fetch(address, { method, headers, body: JSON.stringify(body, datesAsMillis) });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  return {
    store,
    client,
    server,
    url: `https://${name}.firebaseio.com/`,
    env: { FIREBASE_DATABASE_EMULATOR_HOST: host },
    async create(collection, fields) {
      const rule = collection
        .split('/')
        .filter(Boolean)
        .reduce((parent, key) => (parent[key] ??= {}), rules);
      const indexes = fields.filter((field) => field !== '$key').map((field) => field.replaceAll('.', '/'));
      rule['.indexOn'] = [...new Set([...(rule['.indexOn'] ?? []), ...indexes])];
      await rest('PUT', '.settings/rules', { rules });
    },
    put: (collection, records) => rest('PATCH', collection, records).then(() => undefined),
    update: (collection, id, fields) => rest('PATCH', `${collection}/${id}`, fields).then(() => undefined),
    async all(collection) {
      return Object.fromEntries(
        Object.entries((await rest('GET', collection)) ?? {}).filter(([, one]) => one !== null),
      );
    },
    async close() {
      await store.close();
      await deleteApp(app);
      await (server ? server.stop() : rest('DELETE', ''));
    },
  };
}

export const harness: Harness = { name: 'rtdb', open: () => open(EMULATOR) };

/** A fixture that is always on the test server: `server.database` has its limits, faults and counts. */
export const openOnTestServer = () => open();
