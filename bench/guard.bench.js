// The MongoDB guard and the Mongoose plugin, each beside the same calls without it. The two take turns call by call,
// so that both meet the same server in the same state, and the figure is the median time of a call.
import { MongoClient } from 'mongodb';
import { Mongoose } from 'mongoose';
import { shelflife } from 'shelflife';
import { mongodb } from 'shelflife/mongodb';
import { expiry } from 'shelflife/mongoose';
import { startReplicaSet, withDatabase } from '../test/support/mongod.js';

const RECORDS = 10_000;
const SECONDS_A_ROW = 2;
const LATER = new Date(Date.now() + 86_400_000);

const record = (n) => ({ _id: n, token: `t${n}`, user: `u${n}`, hits: 0, data: 'x'.repeat(150), expiresAt: LATER });
const median = (times) => times.sort((one, other) => one - other)[times.length >> 1];

let fresh = RECORDS;
const any = () => Math.floor(Math.random() * RECORDS);
const batch = (size) => Array.from({ length: size }, () => record(fresh++));

async function compare(report, name, [ours, plain], peer, call, goal) {
  const times = new Map([ours, plain].map((handle) => [handle, []]));
  for (let round = 0, end = performance.now() + SECONDS_A_ROW * 1000; round < 7 || performance.now() < end; round++) {
    for (const handle of round % 2 ? [ours, plain] : [plain, ours]) {
      const start = performance.now();
      await call(handle);
      times.get(handle).push(performance.now() - start);
    }
  }
  const value = median(times.get(plain));
  report({ name, unit: 'ms', ours: median(times.get(ours)), peer: { name: peer, value }, better: 'lower', goal });
}

async function driver(report, client, url) {
  const raw = client.db().collection('sessions');
  await raw.insertMany(Array.from({ length: RECORDS }, (_, n) => record(n)));
  await raw.createIndexes([{ key: { token: 1 }, unique: true }, { key: { user: 1 } }, { key: { expiresAt: 1 } }]);
  const shelf = shelflife({
    store: mongodb(client.db()),
    policies: { sessions: { expireAt: 'expiresAt', ttl: '1d' } },
  });
  const guarded = shelf.guard(raw);
  const row = (name, call, goal) => compare(report, name, [guarded, raw], 'unguarded', call, goal);

  await row('findOne by _id', (c) => c.findOne({ _id: any() }), 0.95);
  await row('findOne by a unique key', (c) => c.findOne({ token: `t${any()}` }), 0.95);
  await row('findOne by _id, one field', (c) => c.findOne({ _id: any() }, { projection: { user: 1 } }), 0.95);
  await row('findOne by a key that is not unique', (c) => c.findOne({ user: `u${any()}` }));
  await row('find 10,000', (c) => c.find({ _id: { $lt: RECORDS } }).toArray());
  await row('updateOne by _id', (c) => c.updateOne({ _id: any() }, { $inc: { hits: 1 } }));
  await row('insertOne', (c) => c.insertOne(record(fresh++)));
  await row('insertMany 1,000', (c) => c.insertMany(batch(1000)));

  // Monitoring slows a client down, so it gets one of its own.
  const monitored = new MongoClient(url, { monitorCommands: true });
  const counted = shelf.guard(monitored.db().collection('sessions'));
  let commands = 0;
  monitored.on('commandStarted', () => commands++);
  for (let n = 0; n < 200; n++) await counted.findOne(n % 2 ? { _id: n } : { token: `t${n}` });
  report({ name: 'commands for each point read', unit: '', ours: commands / 200, better: 'lower', goal: 1 });
  await Promise.all([shelf.close(), monitored.close()]);
}

async function models(report, mongoose) {
  const fields = { _id: Number, token: String, user: String, hits: Number, data: String, expiresAt: Date };
  const policy = { expireAt: 'expiresAt', ttl: '1d' };
  // A model without the plugin would share the guarded collection of the same connection.
  const other = mongoose.connection.useDb(mongoose.connection.name);
  const pair = [
    mongoose.model('Session', new mongoose.Schema(fields).plugin(expiry, { policy })),
    other.model('Session', new mongoose.Schema(fields)),
  ];
  const row = (name, call, goal) => compare(report, `Mongoose ${name}`, pair, 'no plugin', call, goal);
  await row('findById', (M) => M.findById(any()), 0.95);
  await row('findOne by a unique key, lean', (M) => M.findOne({ token: `t${any()}` }).lean(), 0.95);
  await row('find 10,000, lean', (M) => M.find({ _id: { $lt: RECORDS } }).lean());
  await row('updateOne by _id', (M) => M.updateOne({ _id: any() }, { $inc: { hits: 1 } }));
  await row('create', (M) => M.create(record(fresh++)));
}

export default async function run(report) {
  const given = process.env.SHELFLIFE_TEST_MONGODB_URL;
  const server = given ? undefined : await startReplicaSet();
  const url = withDatabase(given ?? server.url, `bench_guard_${process.pid}`);
  const client = new MongoClient(url);
  const mongoose = new Mongoose();
  try {
    await driver(report, client, url);
    await models(report, await mongoose.connect(url));
  } finally {
    await mongoose.disconnect();
    await client.db().dropDatabase();
    await client.close();
    await server?.close();
  }
}
