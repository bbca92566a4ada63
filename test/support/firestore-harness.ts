import { randomUUID } from 'node:crypto';
import type { Firestore } from 'firebase-admin/firestore';
import { firestore } from '../../src/stores/firestore/index.ts';
import type { Fixture } from '../../src/testing/fixture.ts';
import type { Harness } from './stores.ts';

function withDates(value) {
  if (Array.isArray(value)) return value.map(withDates);
  if (typeof value?.toDate === 'function') return value.toDate();
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([key, field]) => [key, withDates(field)]));
}

/** Plain access to a database through the SDK. */
export function plainAccess(db: Firestore): Omit<Fixture, 'store' | 'close'> {
  return {
    async create() {},
    async put(collection, records) {
      const entries = Object.entries(records);
      while (entries.length > 0) {
        const batch = db.batch();
        for (const [id, fields] of entries.splice(0, 500)) batch.set(db.collection(collection).doc(id), fields);
        await batch.commit();
      }
    },
    async update(collection, id, fields) {
      await db.collection(collection).doc(id).update(fields);
    },
    async all(collection) {
      const { docs } = await db.collection(collection).get();
      return Object.fromEntries(docs.map((doc) => [doc.id, withDates(doc.data())]));
    },
  };
}

/**
 * A database on a test server of its own. `client` is what the store runs on. `admin` and the fixture's own calls
 * are never billed or refused. `database` has the server's controls: see test/servers/firestore/database.js.
 * With `emulator`, a host, that is used instead and there are no controls.
 */
export async function openFirestoreFixture({ databaseId = '(default)', emulator = undefined } = {}) {
  const { Firestore } = await import('firebase-admin/firestore');
  const { PRIVILEGED, startFirestore } = await import('../servers/firestore/server.js');
  const server = emulator ? undefined : await startFirestore();
  const host = emulator ?? server.host;
  const projectId = `demo-${randomUUID().slice(0, 8)}`;
  const connect = (settings = {}) => {
    const db = new Firestore({ projectId, databaseId, ssl: false, ...settings });
    // The SDK lets FIRESTORE_EMULATOR_HOST overrule `host`, but not these.
    Object.assign(db._settings, { servicePath: host.replace(/:\d+$/, ''), port: Number(host.split(':').at(-1)) });
    return db;
  };
  const client = connect();
  const admin = connect({ customHeaders: PRIVILEGED });
  const store = firestore(client);
  return {
    ...plainAccess(admin),
    store,
    client,
    admin,
    connect,
    server,
    projectId,
    database: server?.database(projectId, databaseId),
    url: `firestore://${projectId}${databaseId === '(default)' ? '' : `/${databaseId}`}`,
    env: { FIRESTORE_EMULATOR_HOST: host, METADATA_SERVER_DETECTION: 'none' },
    async close() {
      await store.close();
      await Promise.allSettled([client.terminate(), admin.terminate()]);
      server?.close();
    },
  };
}

export const harness: Harness = {
  name: 'firestore',
  open: () => openFirestoreFixture({ emulator: process.env.FIRESTORE_EMULATOR_HOST }),
};
