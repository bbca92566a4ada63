// Deadline to deletion. The database itself tells when each record went: MongoDB in its oplog, and SQLite in a trigger.
import { setTimeout as sleep } from 'node:timers/promises';
import { Timestamp } from 'mongodb';
import { quantile } from './measure.js';

export const AHEAD = 1150;
export const BACK_DATED = -60_000;

/** Writes 100 records a second, each with `lifetime` milliseconds to live, and gives the p99 of how late they went. */
export async function traffic({ write, gone }, lifetime, seconds = 10) {
  const due = new Map();
  const started = Date.now();
  await onSchedule(seconds * 20, 50, async (batch) => {
    const records = Array.from({ length: 5 }, (_, n) => ({
      id: `${started}-${batch}-${n}`,
      at: Date.now() + lifetime + n * 10,
    }));
    await write(records, batch);
    // A record that was written already expired is late from when it was written.
    for (const { id, at } of records) due.set(id, { at, from: Math.max(at, Date.now()) });
  });
  let times = new Map();
  while (![...due.keys()].every((id) => times.has(id))) times = await sleep(2000).then(() => gone(started));
  if ([...due].some(([id, { at }]) => times.get(id) < at)) throw new Error('A record went early.');
  return quantile(
    [...due].map(([id, { from }]) => times.get(id) - from),
    0.99,
  );
}

/** Makes the tables, which take the writes in turn. */
export function sqliteTables(db, names, toStored = (at) => at) {
  const create = (name) => `CREATE TABLE ${name} (id TEXT PRIMARY KEY, at); CREATE INDEX ${name}_at ON ${name} (at);
    CREATE TRIGGER ${name}_gone AFTER DELETE ON ${name}
    BEGIN INSERT INTO gone VALUES (old.id, round(unixepoch('subsec') * 1000)); END;`;
  db.exec(`BEGIN; CREATE TABLE IF NOT EXISTS gone (id TEXT, at REAL); ${names.map(create).join('')} COMMIT`);
  return {
    gone: () => new Map(db.prepare('SELECT id, at FROM gone').raw().all()),
    write: db.transaction((records, turn = 0) => {
      const insert = db.prepare(`INSERT INTO ${names[turn % names.length]} VALUES (?, ?)`);
      for (const { id, at } of records) insert.run(id, toStored(at));
    }).immediate,
  };
}

/** Makes the collections, which take the writes in turn. */
export async function mongodbCollections(db, names, index = {}) {
  for (const name of names) await db.collection(name).createIndex({ at: 1 }, index);
  const oplog = db.client.db('local').collection('oplog.rs');
  return {
    async gone(since) {
      const entries = await oplog
        .find({ ts: { $gte: new Timestamp({ t: Math.floor(since / 1000), i: 0 }) } })
        .toArray();
      // Deletes that share a commit share an entry.
      const deletes = (entry) => (entry.o.applyOps ?? [entry]).filter(({ op }) => op === 'd');
      return new Map(entries.flatMap((entry) => deletes(entry).map(({ o }) => [o._id, entry.wall.getTime()])));
    },
    write: (records, turn) =>
      db
        .collection(names[turn % names.length])
        .insertMany(records.map(({ id, at }) => ({ _id: id, at: new Date(at) }))),
  };
}

/** Starts a write every `gap` ms. None waits for the one before it, or a slow server would earn itself less traffic. */
export async function onSchedule(count, gap, write) {
  await Promise.all(Array.from({ length: count }, (_, n) => sleep(n * gap, n).then(write)));
}
