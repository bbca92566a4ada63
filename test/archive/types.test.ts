import { createRequire } from 'node:module';
import fc from 'fast-check';
import { FieldValue, GeoPoint, Timestamp as Instant } from 'firebase-admin/firestore';
import { BSON } from 'mongodb';
import { expect, it } from 'vitest';
import { mongodb as mongodbStore } from '../../src/stores/mongodb/index.ts';
import { archived, collect } from '../outbox/setting.ts';
import { toJson as exported } from '../servers/rtdb/nodes.js';
import { tempDir } from '../support/command.ts';
import { harness as firestore } from '../support/firestore-harness.ts';
import { harness as mongodb } from '../support/mongodb-harness.ts';
import { openOnTestServer, harness as rtdb } from '../support/rtdb-harness.ts';
import { arena, DAY } from '../support/shelves.ts';
import { harness as sqlite } from '../support/sqlite-harness.ts';

const sample = (arbitrary, numRuns = 300) => fc.sample(arbitrary, { seed: 6, numRuns });
const text = fc.oneof(
  fc.string({ unit: 'binary', maxLength: 12 }),
  fc.constantFrom('', '{"$numberInt":"1"}', 'a\nb', '\uFFFD'),
);
const bytes = (constraints = {}) => fc.uint8Array(constraints).map((array) => Buffer.from(array));
const int64 = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const double = fc.oneof(fc.double({ noNaN: true }), fc.constantFrom(0, -0, 1, 1e21, 2 ** 53, Infinity, -Infinity));
const pairs = (key, value) => fc.uniqueArray(fc.tuple(key, value), { selector: ([name]) => name, maxLength: 5 });

function nested(leaf, key, toMap) {
  const inner = (value) => fc.oneof(leaf, pairs(key, value).map(toMap));
  const deeper = (value) => fc.oneof(inner(value), fc.array(inner(value), { maxLength: 3 }));
  return deeper(deeper(leaf));
}

/** Expires all of `things`, restores them under a policy that keeps them, and compares what `dump` gives. */
async function roundTrip(db, dump, options = {}) {
  const [before, dir] = [await dump(), tempDir()];
  const keeping = (keep) => ({ things: { since: 'at', keep, archive: { dir } } });
  const shelf = db.shelf(keeping('0s'), options);
  const events = collect(shelf, 'things');
  expect((await shelf.sweep({ approve: true })).policies[0]).toMatchObject({
    error: undefined,
    removed: before.length,
  });
  expect(await dump()).toEqual([]);
  await shelf.update(keeping('7d'));
  expect(await shelf.restore('things')).toMatchObject({ ok: true, refused: [], restored: before.length });
  expect(await dump()).toEqual(before);
  return { events, lines: archived(dir, 'things') };
}

it('keeps every SQLite value and its storage class', async () => {
  const db = await arena(sqlite);
  db.client.exec(`CREATE TABLE things (k, part BLOB, at, a, "b c" REAL, "__proto__" TEXT, n NUMERIC,
    twice AS (at * 2), PRIMARY KEY (k, part)) WITHOUT ROWID`);
  const cell = fc.oneof(text, bytes(), int64, double, fc.constant(null), fc.bigInt({ min: -9n, max: 9n }));
  const insert = db.client.prepare(`INSERT OR IGNORE INTO things VALUES (?, ?, ${db.at(-DAY)}, ?, ?, ?, ?)`);
  for (const row of sample(fc.tuple(cell, cell, cell, cell, cell, cell))) insert.run(row);
  db.client.exec(`INSERT INTO things (k, part, at, a) VALUES ('not UTF-8', 1, ${db.at(-DAY)}, CAST(x'61ff' AS TEXT))`);
  const columns = ['k', 'part', 'a', '"b c"', '"__proto__"', 'n', 'twice'].map(
    (name) => `${name}, typeof(${name}), hex(${name})`,
  );
  const dump = () => db.client.prepare(`SELECT ${columns} FROM things ORDER BY k, part`).safeIntegers().raw().all();
  await roundTrip(db, dump);
});

it('keeps every MongoDB document byte for byte, as canonical Extended JSON', async () => {
  const db = await arena(mongodb);
  const objectId = bytes({ minLength: 12, maxLength: 12 }).map((id) => new BSON.ObjectId(id));
  const leaf = fc.oneof(
    text,
    objectId,
    fc.constantFrom(
      true,
      null,
      new BSON.MinKey(),
      new BSON.MaxKey(),
      new BSON.Double(Number.NaN),
      new BSON.BSONSymbol('s'),
    ),
    fc.constantFrom(new BSON.BSONRegExp('a.*', 'ix'), new BSON.Code('f()'), new BSON.Code('x', { x: 1 })),
    fc.constant(Object.assign(new Date(0), { getTime: () => 2 ** 63 })),
    fc.date({ noInvalidDate: true }),
    fc.integer().map((n) => new BSON.Int32(n)),
    double.map((n) => new BSON.Double(n)),
    int64.map((n) => BSON.Long.fromBigInt(n)),
    int64.map((n) => BSON.Decimal128.fromString(`${n}.50`)),
    fc.nat().map((t) => new BSON.Timestamp({ t, i: 1 })),
    fc
      .tuple(bytes({ minLength: 16, maxLength: 16 }), fc.constantFrom(0, 3, 4, 128))
      .map((binary) => new BSON.Binary(...binary)),
  );
  const key = fc.constantFrom(
    'a',
    'b',
    '10',
    '2',
    'a.b',
    '$date',
    '$oid',
    '$numberInt',
    '__proto__',
    '_bsontype',
    '名',
  );
  const id = (n) =>
    [n, `id${n}`, BSON.Long.fromInt(n), new BSON.ObjectId(), { n }, new BSON.UUID(), new Date(n)][n % 7];
  const values = sample(nested(leaf, key, (entries) => new Map(entries)));
  const things = db.client.collection('things');
  await things.insertMany(values.map((value, n) => ({ _id: id(n), at: db.at(-DAY), value })));
  const dump = async () => (await things.find({}, { raw: true }).toArray()).map((raw) => raw.toString('hex')).sort();
  const before = new Set(await dump());
  const { lines } = await roundTrip(db, dump);
  const ordinary = lines.filter(({ raw }) => !raw);
  expect(ordinary.length).toBeGreaterThan(100);
  for (const { data } of ordinary) {
    expect(before).toContain(BSON.serialize(BSON.EJSON.deserialize(data, { relaxed: false })).toString('hex'));
  }
});

it("gives a handler the classes of the user's own copy of the MongoDB driver", async () => {
  const db = await arena(mongodb);
  const require = createRequire(import.meta.url);
  const loaded = { ...require.cache };
  for (const path of Object.keys(loaded)) if (/node_modules.(mongodb|bson).lib/.test(path)) delete require.cache[path];
  const other = require('mongodb');
  const client = new other.MongoClient(db.url);
  try {
    await client
      .db()
      .collection('things')
      .insertOne({ at: db.at(-DAY) });
    const dump = () => client.db().collection('things').find().toArray();
    const { events } = await roundTrip(db, dump, { store: mongodbStore(client.db()) });
    expect(other.ObjectId).not.toBe(BSON.ObjectId);
    expect(events[0].data._id.constructor).toBe(other.ObjectId);
  } finally {
    Object.assign(require.cache, loaded);
    await client.close();
  }
});

it('keeps every Firestore value and its type', async () => {
  const db = await arena(firestore);
  const asDouble = (doubleValue) => Object.defineProperty({}, 'toProto', { value: () => ({ doubleValue }) });
  const leaf = fc.oneof(
    text,
    bytes(),
    int64,
    double.map(asDouble),
    fc.constantFrom(
      true,
      false,
      null,
      0,
      Number.NaN,
      db.client.doc('a/b'),
      new GeoPoint(0, -1.5),
      FieldValue.vector([1, 2.5]),
    ),
    fc.tuple(fc.integer(), fc.nat(999_999)).map(([seconds, micros]) => new Instant(seconds, micros * 1000)),
  );
  const key = fc.constantFrom('a', '10', '2', 'a.b', '$double', '$map', '$integer', '名');
  const values = sample(nested(leaf, key, Object.fromEntries));
  await db.put('things', Object.fromEntries(values.map((value, n) => [`d${n}`, { at: db.at(-DAY), value }])));
  const read = async () => (await db.client.collection('things').get()).docs;
  const native = new Map((await read()).map((doc) => [doc.id, doc.data()]));
  const { events } = await roundTrip(db, async () => (await read()).map((doc) => [doc.id, doc._fieldsProto]));
  for (const { id, data } of events) expect(data).toEqual(native.get(id));
});

it('keeps every Realtime Database value', async () => {
  const db = await arena(rtdb);
  const leaf = fc.oneof(text, fc.boolean(), fc.integer(), fc.double({ noNaN: true, noDefaultInfinity: true }));
  const values = sample(nested(leaf, fc.constantFrom('a', '0', '1', '3', '10', '名', '😀'), Object.fromEntries));
  await db.seed(
    'things',
    Object.fromEntries([...values, '😀'.repeat(20_001)].map((value, n) => [`d${n}`, { at: db.at(-DAY), value }])),
  );
  await roundTrip(db, async () => Object.entries(await db.all('things')).sort(([a], [b]) => a.localeCompare(b)));
});

it('keeps the priorities of a Realtime Database record, and a child named __proto__', async () => {
  const db = await arena({ open: openOnTestServer });
  const inner = JSON.parse('{ "__proto__": 1, "b": { "__proto__": { "c": 2 }, ".priority": "first" } }');
  await db.seed('things', { a: { at: db.at(-DAY), '.priority': 7, inner }, b: { at: db.at(-DAY), inner } });
  const read = () => exported(db.server.database.root.get('things')) ?? {};
  const before = read();
  const { events } = await roundTrip(db, () => Object.entries(read()).sort(([a], [b]) => a.localeCompare(b)));
  expect(Object.keys(events.find(({ id }) => id === 'a').data)).toEqual(['at', 'inner']);

  const shelf = db.shelf({ things: { expireAt: 'at', archive: { dir: tempDir() } } });
  await shelf.sweep({ approve: true });
  await shelf.restore('things', { ttl: '1d' });
  expect(read().a).toEqual({ ...before.a, at: expect.toSatisfy((at) => at > Date.now()) });
});
