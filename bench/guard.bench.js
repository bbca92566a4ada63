// The MongoDB guard and the Mongoose plugin, each beside the same calls without it. Where hiding takes a condition in
// the query, the second peer is that call with `expiresAt: { $gt: now }` written by hand.

import { MongoClient } from 'mongodb';
import { Mongoose } from 'mongoose';
import { shelflife } from 'shelflife';
import { mongodb } from 'shelflife/mongodb';
import { expiry } from 'shelflife/mongoose';
import { withServer } from './support/collections.js';
import { inTurns } from './support/measure.js';

const RECORDS = 10_000;
const LATER = new Date(Date.now() + 86_400_000);

const record = (n) => ({ _id: n, token: `t${n}`, user: `u${n}`, hits: 0, data: 'x'.repeat(150), expiresAt: LATER });

let fresh = RECORDS;
const any = () => Math.floor(Math.random() * RECORDS);
const batch = (size) => Array.from({ length: size }, () => record(fresh++));

/** `call(handle, byHand)` takes its second argument only if the guard adds a condition to it. */
async function compare(report, name, [guarded, plain], call) {
  const sides = [
    { call: () => call(guarded) },
    { name: 'unguarded', call: () => call(plain) },
    ...(call.length > 1 ? [{ name: 'by hand', call: () => call(plain, { expiresAt: { $gt: new Date() } }) }] : []),
  ];
  const [ours, ...peers] = await inTurns(sides, (side) => side.call(), { rounds: 11, seconds: 3 });
  for (const [place, value] of peers.entries()) {
    report({ name, unit: 'ms', ours, peer: { name: sides[place + 1].name, value }, better: 'lower', goal: 0.95 });
  }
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
  const row = (name, call) => compare(report, name, [guarded, raw], call);

  await row('findOne by _id', (c) => c.findOne({ _id: any() }));
  await row('findOne by a unique key', (c) => c.findOne({ token: `t${any()}` }));
  await row('findOne by _id, one field', (c) => c.findOne({ _id: any() }, { projection: { user: 1 } }));
  await row('findOne by a key that is not unique', (c) => c.findOne({ user: `u${any()}` }));
  await row('find 1', (c, live) => c.find({ user: `u${any()}`, ...live }).toArray());
  await row('find 10,000', (c, live) => c.find({ _id: { $lt: RECORDS }, ...live }).toArray());
  await row('find 10,000, one by one', async (c, live) => {
    for await (const _ of c.find({ _id: { $lt: RECORDS }, ...live }));
  });
  await row('updateOne by _id', (c, live) => c.updateOne({ _id: any(), ...live }, { $inc: { hits: 1 } }));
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
  const row = (name, call) => compare(report, `Mongoose ${name}`, pair, call);
  await row('findById', (M) => M.findById(any()));
  await row('findOne by a unique key, lean', (M) => M.findOne({ token: `t${any()}` }).lean());
  await row('find 10,000, lean', (M, live) => M.find({ _id: { $lt: RECORDS }, ...live }).lean());
  await row('updateOne by _id', (M, live) => M.updateOne({ _id: any(), ...live }, { $inc: { hits: 1 } }));
  await row('create', (M) => M.create(record(fresh++)));
}

export default (report) =>
  withServer(async ({ client }, url) => {
    await driver(report, client, url);
    const mongoose = await new Mongoose().connect(url);
    await models(report, mongoose).finally(() => mongoose.disconnect());
  });
