// The session store beside connect-mongo, and records() beside the driver, on one MongoDB client with majority writes.
// Each visit is what express-session asks of a store: a get, and then a touch or a set.

import { randomBytes } from 'node:crypto';
import { promisify } from 'node:util';
import MongoStore from 'connect-mongo';
import { MongoClient } from 'mongodb';
import pMap from 'p-map';
import { shelflife } from 'shelflife';
import { sessionStore } from 'shelflife/express-session';
import { mongodb } from 'shelflife/mongodb';
import { startReplicaSet } from '../test/support/mongod.js';
import { inTurns, median } from './support/measure.js';

const MAX_AGE = 1_800_000;
const ROUNDS = 3;

const CASES = [
  { name: 'read and touch, 50 at once', visits: 600, concurrency: 50, write: 'touch', goal: 2 },
  { name: 'read and save, 50 at once', visits: 600, concurrency: 50, write: 'set', goal: 2 },
  { name: 'read and touch, one at a time', visits: 100, concurrency: 1, write: 'touch' },
  { name: 'read and save, one at a time', visits: 100, concurrency: 1, write: 'set' },
];

const session = () => ({
  cookie: { originalMaxAge: MAX_AGE, expires: new Date(Date.now() + MAX_AGE), httpOnly: true, path: '/' },
  user: randomBytes(8).toString('hex'),
  cart: [3, 1, 4],
});

const call = (store, method, ...args) => promisify(store[method]).apply(store, args);

async function rateOf(store, ids, { visits, concurrency, write }) {
  const visit = async (id) => {
    if (!(await call(store, 'get', id))) throw new Error('A session is missing.');
    await call(store, write, id, session());
  };
  const started = performance.now();
  await pMap(ids.slice(0, visits), visit, { concurrency });
  return (visits / (performance.now() - started)) * 1000;
}

async function records(report, ours, collection) {
  const value = { code: '493817', attempts: 0 };
  const toDocument = () => ({ value: JSON.stringify(value), expires: new Date(Date.now() + MAX_AGE) });
  await collection.createIndex({ expires: 1 });
  const bare = {
    set: (_id) => collection.replaceOne({ _id }, toDocument(), { upsert: true }),
    get: async (_id) => JSON.parse((await collection.findOne({ _id })).value),
  };
  for (const verb of ['set', 'get']) {
    const call = (side, n) => side[verb](`id${n}`, value, { ttl: '30m' });
    const [took, peer] = await inTurns([ours, bare], call, { rounds: 400 });
    const row = { name: `records: ${verb}`, unit: 'ms', better: 'lower', goal: 0.95 };
    report({ ...row, ours: took, peer: { name: 'bare driver', value: peer } });
  }
}

export default async function run(report) {
  const server = await startReplicaSet();
  const client = new MongoClient(server.url, { w: 'majority' });
  const shelf = shelflife({ store: mongodb(client.db('bench')), policies: { ours: { expireAt: 'expires' } } });
  try {
    const stores = [sessionStore(shelf.records('ours')), MongoStore.create({ client, dbName: 'bench' })];
    const ids = Array.from({ length: 600 }, () => randomBytes(24).toString('base64url'));
    for (const store of stores) await pMap(ids, (id) => call(store, 'set', id, session()), { concurrency: 50 });
    for (const one of CASES) {
      const rates = [[], []];
      for (let round = 0; round < ROUNDS; round++) {
        for (const [place, store] of stores.entries()) rates[place].push(await rateOf(store, ids, one));
      }
      const [ours, value] = rates.map(median);
      report({
        name: one.name,
        unit: 'visits/s',
        ours,
        peer: { name: 'connect-mongo', value },
        better: 'higher',
        goal: one.goal,
      });
    }
    await records(report, shelf.records('ours'), client.db('bench').collection('bare'));
  } finally {
    await shelf.close();
    await client.close();
    await server.close();
  }
}
