import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { guarded, idsOf } from './guard-support.ts';
import { FUTURE, PAST } from './support.ts';

const records = { dead: { at: PAST }, live: { at: FUTURE } };
const BUILDERS = 'where select orderBy limit limitToLast offset startAt startAfter endAt endBefore withConverter';

/** `guarded` reads or writes under the guard, `leads` gives a guarded handle, and `harmless` touches no document. */
const CLASSES = {
  Firestore: {
    guarded: 'getAll runTransaction recursiveDelete',
    leads: 'collection doc collectionGroup listCollections batch bulkWriter',
    harmless: 'settings databaseId terminate bundle',
  },
  DocumentReference: {
    guarded: 'get create set update delete onSnapshot',
    leads: 'firestore parent collection listCollections withConverter',
    harmless: 'id path isEqual',
  },
  Query: {
    guarded: 'get stream onSnapshot',
    leads: `firestore count aggregate findNearest ${BUILDERS}`,
    refused: 'explain explainStream',
    harmless: 'isEqual',
  },
  CollectionReference: { guarded: 'add listDocuments', leads: 'parent doc withConverter', harmless: 'id path isEqual' },
  CollectionGroup: { leads: 'getPartitions withConverter' },
  AggregateQuery: { guarded: 'get', leads: 'query', refused: 'explain', harmless: 'isEqual' },
  VectorQuery: { leads: 'query', refused: 'get', harmless: 'isEqual' },
  Transaction: { guarded: 'get getAll create set update delete' },
  WriteBatch: { guarded: 'create set update delete commit' },
  BulkWriter: { guarded: 'create set update delete', harmless: 'onWriteResult onWriteError flush close' },
};

/** From firebase-admin 14 on. Running a pipeline is a request that the guard does not know, and so refuses. */
const NEWER = ['pipeline', 'execute', 'alwaysUseImplicitOrderBy'];

test.each(Object.entries(CLASSES))('every public member of %s is classified', (name, kinds) => {
  const types = join(
    createRequire(import.meta.url).resolve('@google-cloud/firestore'),
    '../../../types/firestore.d.ts',
  );
  const [body] = new RegExp(`^  export class ${name}\\b.*?^  }$`, 'ms').exec(readFileSync(types, 'utf8'));
  const members = [...body.matchAll(/^ {4}(?:readonly |get )?(\w+)[(<:]/gm)].map(([, member]) => member);
  const classified = Object.values(kinds).flatMap((list) => list.split(' '));
  expect(new Set(members.filter((member) => member !== 'constructor' && !NEWER.includes(member)))).toEqual(
    new Set(classified),
  );
});

test('every builder of a query keeps the guard', async () => {
  const { codes, db } = await guarded(records);
  const ordered = codes.orderBy('at');
  const args = { where: ['at', '>=', PAST], select: [], orderBy: ['__name__'], withConverter: [null] };
  const bounds = {
    limit: [5],
    limitToLast: [5],
    offset: [0],
    startAt: [0],
    startAfter: [0],
    endAt: [''],
    endBefore: [''],
  };
  for (const builder of BUILDERS.split(' ')) {
    expect(idsOf(await ordered[builder](...{ ...args, ...bounds }[builder]).get()), builder).toEqual(['live']);
  }
  const { value: partition } = await db.collectionGroup('codes').getPartitions(1).next();
  expect(idsOf(await partition.toQuery().get())).toEqual(['live']);
});

test('what cannot keep the promise throws, and says why', async () => {
  const { codes, db } = await guarded(records);
  const nearest = codes.findNearest({ vectorField: 'v', queryVector: [1], limit: 1, distanceMeasure: 'COSINE' });
  const attempts = [
    () => codes.explain(),
    () => codes.explainStream().toArray(),
    () => codes.count().explain(),
    () => nearest.get(),
    () => db.requestStream('executePipeline', false, {}, 'tag'),
    () => db.request('getDocument', {}, 'tag'),
  ];
  for (const attempt of attempts) {
    await expect(attempt()).rejects.toMatchObject({ code: 'UNSUPPORTED', message: expect.stringMatching(/guarded: /) });
  }
});

test('each kind of handle can be guarded, and the original stays as it was', async () => {
  const { shelf, client } = await guarded(records);
  const codes = client.collection('codes');
  expect((await shelf.guard(codes.doc('dead')).get()).exists).toBe(false);
  expect(idsOf(await shelf.guard(shelf.guard(codes.orderBy('at'))).get())).toEqual(['live']);
  expect(idsOf(await shelf.guard(client.collectionGroup('codes')).get())).toEqual(['live']);
  expect((await shelf.guard(codes.count()).get()).data().count).toBe(1);
  expect(idsOf(await codes.get())).toEqual(['dead', 'live']);
  expect((await client.runTransaction((t) => t.get(codes.doc('dead')))).exists).toBe(true);
});

test('other things, and handles of another database, are refused', async () => {
  const { shelf, client, connect } = await guarded();
  for (const handle of [undefined, 'codes', {}, client.batch()])
    expect(() => shelf.guard(handle)).toThrow(/not a Firestore/);
  expect(() => shelf.guard(connect({ databaseId: 'other' }).collection('codes'))).toThrow(/another database/);
});

test('a guarded reference cannot be slipped into an unguarded transaction, batch or getAll', async () => {
  const { codes, client, all } = await guarded(records);
  const ref = codes.doc('dead');
  const writer = client.bulkWriter();
  const attempts = [
    () => client.runTransaction((t) => t.get(ref)),
    () => client.runTransaction((t) => t.getAll(ref)),
    () => client.runTransaction(async (t) => t.update(ref, { at: FUTURE })),
    async () => client.getAll(ref),
    async () => client.batch().update(ref, { at: FUTURE }),
    async () => writer.update(ref, { at: FUTURE }),
  ];
  for (const attempt of attempts) await expect(attempt()).rejects.toThrow(/would ignore this reference's guard/);
  await writer.close();
  expect(idsOf(await client.runTransaction((t) => t.get(codes)))).toEqual(['live']);
  await client.batch().update(client.doc('codes/live'), 'link', ref).commit();
  expect((await all('codes')).dead).toEqual(records.dead);
});
