import fc from 'fast-check';
import { AggregateField, CollectionReference, DocumentReference, Filter } from 'firebase-admin/firestore';
import { describe, expect, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { guarded, idsOf } from './guard-support.ts';
import { FUTURE, HOUR, many, NOW, open, PAST } from './support.ts';

const three = { dead: { at: PAST, n: 1 }, forever: { n: 2 }, live: { at: FUTURE, n: 4 } };

describe('gets', () => {
  test('an expired code is absent with no worker, in the one request that a get takes', async () => {
    const { codes, clock, database, ids } = await guarded({ reset: { at: new Date(NOW + 1), code: '1234' } });
    expect((await codes.doc('reset').get()).get('code')).toBe('1234');
    clock.advance('1ms');
    const snapshot = await codes.doc('reset').get();
    expect([snapshot.exists, snapshot.data(), snapshot.updateTime]).toEqual([false, undefined, undefined]);
    expect(database.calls).toEqual(['BatchGetDocuments', 'BatchGetDocuments']);
    expect(await ids()).toEqual(['reset']);
  });

  test("the database's clock decides", async () => {
    const { store, client, put, database } = await open();
    database.clockOffset = 24 * HOUR;
    await put('codes', { dead: { at: new Date(Date.now() + HOUR) }, live: { at: new Date(Date.now() + 25 * HOUR) } });
    const codes = shelflife({ store, policies: { codes: { expireAt: 'at' } } }).guard(client.collection('codes'));
    expect((await codes.doc('dead').get()).exists).toBe(false);
    expect(idsOf(await codes.get())).toEqual(['live']);
  });

  test('a mask, a projection or a converter that drops the field hides as much, and shows no more', async () => {
    const { db, codes } = await guarded(three);
    const snapshots = await db.getAll(codes.doc('dead'), codes.doc('live'), { fieldMask: ['n'] });
    expect(snapshots.map((snapshot) => snapshot.data())).toEqual([undefined, { n: 4 }]);
    expect((await codes.select('n').get()).docs.map((doc) => doc.data())).toEqual([{ n: 2 }, { n: 4 }]);
    expect((await codes.select().get()).docs.map((doc) => doc.data())).toEqual([{}, {}]);
    const numbers = codes.withConverter({ toFirestore: (n) => ({ n }), fromFirestore: (doc) => doc.get('n') });
    expect((await numbers.get()).docs.map((doc) => doc.data())).toEqual([2, 4]);
  });

  test('references that are reached from guarded ones are guarded', async () => {
    const { codes, put, admin } = await guarded(three);
    await put('users', { ann: { code: admin.doc('codes/dead'), nested: [{ code: admin.doc('codes/dead') }] } });
    const ann = await codes.firestore.doc('users/ann').get();
    const found = await codes.get();
    const reached = [
      ann.get('code'),
      ann.data().nested[0].code,
      found.docs[0].ref.parent.doc('dead'),
      found.query.firestore.collection('codes').doc('dead'),
      codes.doc('dead').collection('below').parent,
      (await codes.listDocuments())[0].parent.doc('dead'),
      (await codes.firestore.listCollections())[0].doc('dead'),
    ];
    for (const ref of reached) {
      expect(ref).toBeInstanceOf(DocumentReference);
      expect([ref.path, (await ref.get()).exists]).toEqual(['codes/dead', false]);
    }
    expect(codes).toBeInstanceOf(CollectionReference);
  });

  test('any one of several policies hides, and each only where it applies', async () => {
    const { db, put, shelf } = await guarded(
      {},
      {
        all: { collection: '**/notes', expireAt: 'at', where: { hold: { $ne: true } } },
        one: { collection: 'rooms/a/notes', since: 'made', keep: '1h', format: 'millis' },
      },
    );
    const notes = { dead: { at: PAST }, held: { at: PAST, hold: true }, old: { made: NOW - HOUR } };
    await Promise.all([put('rooms/a/notes', notes), put('rooms/b/notes', notes)]);
    const paths = async () => (await db.collectionGroup('notes').get()).docs.map(({ ref }) => ref.path);
    expect(await paths()).toEqual(['rooms/a/notes/held', 'rooms/b/notes/held', 'rooms/b/notes/old']);
    expect((await db.collectionGroup('notes').count().get()).data().count).toBe(3);
    await shelf.update({ one: { collection: 'rooms/a/notes', since: 'made', keep: '2h', format: 'millis' } });
    expect(await paths()).toContain('rooms/a/notes/old');
  });
});

describe('queries', () => {
  test('give what they would if the expired documents were gone', async () => {
    const { db, admin, put } = await guarded();
    const all = many('d', 40, (index) => ({ n: (index * 7) % 11, at: index % 5 < 3 ? PAST : FUTURE }));
    await put('codes', all);
    await put('clean', Object.fromEntries(Object.entries(all).filter(([, { at }]) => at === FUTURE)));
    const maybe = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 2 });
    const shape = fc.record({
      above: maybe(fc.nat(10)),
      direction: fc.constantFrom('asc', 'desc'),
      after: maybe(fc.nat(10)),
      offset: maybe(fc.nat(5)),
      limit: maybe(fc.tuple(fc.constantFrom('limit', 'limitToLast'), fc.integer({ min: 1, max: 20 }))),
    });
    const property = fc.asyncProperty(shape, async ({ above, direction, after, offset, limit }) => {
      const answers = [db.collection('codes'), admin.collection('clean')].map(async (collection) => {
        const either = Filter.or(Filter.where('n', '>', above ?? 0), Filter.where('n', '==', 0));
        let query = (above === undefined ? collection : collection.where(either)).orderBy('n', direction);
        if (after !== undefined) query = query.startAfter(after);
        if (offset) query = query.offset(offset);
        if (limit) query = query[limit[0]](limit[1]);
        const figures = query.aggregate({ sum: AggregateField.sum('n'), mean: AggregateField.average('n') });
        const heard = new Promise((resolve, reject) => onTestFinished(query.onSnapshot(resolve, reject)));
        const [count, sums] = [await query.count().get(), await figures.get()];
        return [idsOf(await query.get()), idsOf(await heard), count.data(), sums.data()];
      });
      expect(await answers[0]).toEqual(await answers[1]);
    });
    await fc.assert(property, { seed: 3, numRuns: 25 });
  });

  test('a page behind many expired documents is full, at a cost in proportion to them', async () => {
    const { codes, database } = await guarded({
      ...many('dead', 100, { at: PAST }),
      ...many('live', 500, { at: FUTURE }),
    });
    expect(idsOf(await codes.limit(3).get())).toEqual(['live0000', 'live0001', 'live0002']);
    expect(database.usage.reads).toBeLessThan(4 * 103);
  });

  test('streams and listings leave expired documents out', async () => {
    const { codes } = await guarded(three);
    expect((await codes.stream().toArray()).map(({ id }) => id)).toEqual(['forever', 'live']);
    expect((await codes.listDocuments()).map(({ id }) => id)).toEqual(['forever', 'live']);
  });

  test("Firestore's own errors come through", async () => {
    const { codes, database } = await guarded(three);
    database.indexes = {};
    const query = codes.where('a', '==', 1).orderBy('n');
    await expect(query.get()).rejects.toMatchObject({ code: 9 });
    await expect(query.count().get()).rejects.toMatchObject({ code: 9 });
    await expect(new Promise((_, reject) => query.onSnapshot(() => {}, reject))).rejects.toThrow(/^Error 9: The query/);
  });

  test.each([false, true])('in a transaction too (read-only: %s)', async (readOnly) => {
    const { db, codes } = await guarded(three);
    const reads = [
      async (t) => idsOf(await t.get(codes.limit(1))),
      async (t) => (await t.get(codes.count())).data().count,
      async (t) => (await t.get(codes.doc('dead'))).exists,
    ];
    for (const first of reads) {
      const work = (t) => first(t).then(() => Promise.all(reads.map((read) => read(t))));
      expect(await db.runTransaction(work, { readOnly })).toEqual([['forever'], 2, false]);
    }
  });
});

describe('a count', () => {
  const records = many('live', 200, { at: FUTURE, kind: 'a' });

  test('costs one more read while nothing is expired', async () => {
    const { codes, database } = await guarded(records);
    expect((await codes.where('kind', '==', 'a').count().get()).data().count).toBe(200);
    expect(database.usage.reads).toBe(2);
  });

  test('reads only the expired documents, and is exact while they are being deleted', async () => {
    const { codes, database, admin } = await guarded({ ...records, dead: { at: PAST } });
    database.intercept('RunAggregationQuery', () => admin.doc('codes/dead').delete());
    expect((await codes.count().get()).data().count).toBe(200);
    expect(database.usage.reads).toBe(3);
  });

  test('needs no index that the query itself does not', async () => {
    const { codes, database } = await guarded({ ...records, dead: { at: PAST, kind: 'a' } });
    database.indexes = {};
    expect((await codes.where('kind', '==', 'a').count().get()).data().count).toBe(200);
  });
});

describe('listeners', () => {
  function hear(target, describeSnapshot) {
    const heard = [];
    onTestFinished(target.onSnapshot((snapshot) => heard.push(describeSnapshot(snapshot)), expect.unreachable));
    return heard;
  }
  const changes = (snapshot) => snapshot.docChanges().map(({ type, doc }) => `${type} ${doc.id}`);

  test('on a document report its removal at the deadline, and its return', async () => {
    const { codes, clock, put } = await guarded(three);
    const heard = hear(codes.doc('live'), (snapshot) => snapshot.get('n'));
    await expect.poll(() => heard).toEqual([4]);
    clock.advance('1h');
    await expect.poll(() => heard).toEqual([4, undefined]);
    await put('codes', { live: { n: 5 } });
    await expect.poll(() => heard).toEqual([4, undefined, 5]);
  });

  test('on a query keep the page full, and say nothing when an expired document is deleted', async () => {
    const { codes, clock, admin, update } = await guarded({ a: { at: PAST }, b: { at: FUTURE }, c: {}, d: {}, e: {} });
    const heard = hear(codes.limit(2), changes);
    await expect.poll(() => heard).toEqual([['added b', 'added c']]);
    clock.advance('1h');
    await expect.poll(() => heard.slice(1)).toEqual([['removed b', 'added d']]);
    await admin.doc('codes/b').delete();
    await update('codes', 'c', { n: 1 });
    await expect.poll(() => heard.slice(2)).toEqual([['modified c']]);
  });

  test('follow a renewal, a broken stream and a change of policy', async () => {
    const { codes, clock, update, database, shelf } = await guarded({ a: { at: FUTURE, made: PAST } });
    const heard = hear(codes, changes);
    await expect.poll(() => heard.length).toBe(1);
    database.dropListeners();
    await update('codes', 'a', { at: new Date(NOW + 2 * HOUR) });
    await expect.poll(() => heard.length).toBe(2);
    clock.advance('1h');
    await shelf.update({ codes: { since: 'made', keep: '1h' } });
    await expect.poll(() => heard).toEqual([['added a'], ['modified a'], ['removed a']]);
  });

  test('end with an error when the shelf closes, and leave no stream open', async () => {
    const { codes, shelf, database } = await guarded(three);
    const ended = new Promise((_, reject) => codes.onSnapshot(() => shelf.close(), reject));
    await expect(ended).rejects.toThrow(/shelf that guards this listener is closed/);
    await expect.poll(() => database.streams.size).toBe(0);
  });
});
