import { FieldValue } from 'firebase-admin/firestore';
import { describe, expect, test } from 'vitest';
import { guarded } from './guard-support.ts';
import { FUTURE, HOUR, many, NOW, PAST } from './support.ts';

const stamping = { codes: { expireAt: 'at', ttl: '1h' } };
const dead = { code: { at: PAST, secret: 'old' } };

describe('stamping', () => {
  test('every kind of write that makes a document gets a deadline', async () => {
    const { db, codes, all } = await guarded({}, stamping);
    await codes.add({});
    await codes.doc('create').create({});
    await codes.doc('set').set({});
    await codes.doc('merge').set({}, { merge: true });
    await db.batch().set(codes.doc('batch'), {}).commit();
    await db.runTransaction(async (t) => void t.create(codes.doc('transaction'), {}));
    const writer = db.bulkWriter();
    await Promise.all([writer.set(codes.doc('bulk'), {}), writer.close()]);
    expect(Object.values(await all('codes'))).toEqual(Array(7).fill({ at: FUTURE }));
  });

  test('replacing the map around the field gives no deadline to a document that had none', async () => {
    const stored = { forever: { n: 1 }, null: { meta: { at: null } }, timed: { meta: { at: new Date(NOW + 1000) } } };
    const { codes, all } = await guarded(stored, { codes: { expireAt: 'meta.at', ttl: '1h' } });
    for (const id of Object.keys(stored)) await codes.doc(id).update({ meta: { by: 'a' } });
    expect(await all('codes')).toEqual({
      forever: { n: 1, meta: { by: 'a' } },
      null: { meta: { by: 'a' } },
      timed: { meta: { by: 'a', at: FUTURE } },
    });
  });

  test('a deadline that is given, null, already there or deleted on purpose is left', async () => {
    const later = new Date(NOW + 5 * HOUR);
    const { codes, all } = await guarded({ merged: { at: later }, persisted: { at: later }, forever: {} }, stamping);
    await codes.doc('given').set({ at: later });
    await codes.doc('null').set({ at: null });
    await codes.doc('merged').set({ n: 1 }, { merge: true });
    await codes.doc('persisted').update({ at: FieldValue.delete() });
    await codes.doc('forever').update({ n: 1 });
    expect(await all('codes')).toEqual({
      given: { at: later },
      null: { at: null },
      merged: { at: later, n: 1 },
      persisted: {},
      forever: { n: 1 },
    });
  });

  test('goes by the format, the path and `where`', async () => {
    const policies = { codes: { expireAt: 'meta.at', ttl: '1h', format: 'seconds', where: { kind: 'temp' } } };
    const { codes, all } = await guarded({}, policies);
    await codes.doc('temp').set({ kind: 'temp', meta: { by: 'a' } }, { merge: true });
    await codes.doc('kept').set({ kind: 'kept' });
    await expect(codes.doc('odd').set({ kind: 'temp', meta: 1 })).rejects.toThrow(/not a map/);
    expect(await all('codes')).toEqual({
      temp: { kind: 'temp', meta: { by: 'a', at: FUTURE.getTime() / 1000 } },
      kept: { kind: 'kept' },
    });
  });

  test('with several policies on a field, the earliest stamp wins and either format is taken', async () => {
    const policies = {
      codes: { expireAt: 'at', ttl: '9h' },
      short: { collection: 'codes', expireAt: 'at', ttl: '1h', format: 'millis', where: { kind: 'temp' } },
    };
    const { codes, all } = await guarded({}, policies);
    await codes.doc('temp').set({ kind: 'temp' });
    await codes.doc('given').set({ at: FUTURE });
    await codes.doc('temp').update({ at: FieldValue.increment(1) });
    await expect(codes.doc('text').set({ at: 'soon' })).rejects.toMatchObject({ code: 'USAGE' });
    expect(await all('codes')).toEqual({ temp: { kind: 'temp', at: FUTURE.getTime() + 1 }, given: { at: FUTURE } });
  });

  test('an update that replaces the map around the deadline gets a new one', async () => {
    const policies = { codes: { expireAt: 'meta.at', ttl: '1h' } };
    const { codes, all } = await guarded({ code: { meta: { at: new Date(NOW + 1) } } }, policies);
    await codes.doc('code').update({ meta: { by: 'a' } });
    expect(await all('codes')).toEqual({ code: { meta: { by: 'a', at: FUTURE } } });
  });

  test.each([
    ['date', NOW],
    ['date', FUTURE.toISOString()],
    ['date', FieldValue.increment(1)],
    ['date', FieldValue.arrayUnion(FUTURE)],
    ['date', { inner: FieldValue.serverTimestamp() }],
    ['millis', NOW / 1000],
    ['millis', FieldValue.serverTimestamp()],
  ])('a field of format %s refuses %j, and nothing is lost', async (format, at) => {
    const records = { code: { n: 1 }, dead: { at: format === 'date' ? PAST : PAST.getTime() } };
    const { codes, all } = await guarded(records, { codes: { expireAt: 'at', format } });
    await expect(codes.doc('code').set({ at })).rejects.toMatchObject({ code: 'USAGE' });
    await expect(codes.doc('code').update({ at })).rejects.toMatchObject({ code: 'USAGE' });
    await expect(codes.doc('dead').set({ at }, { merge: true })).rejects.toMatchObject({ code: 'USAGE' });
    expect(await all('codes')).toEqual(records);
  });

  test("the server's time is a good start", async () => {
    const { codes, all } = await guarded({}, { codes: { since: 'createdAt', keep: '1h' } });
    await codes.doc('code').set({ createdAt: FieldValue.serverTimestamp() });
    expect((await all('codes')).code.createdAt).toBeInstanceOf(Date);
  });

  test('a merge into a document that is deleted under it gets a deadline', async () => {
    const { codes, all, database, admin } = await guarded({ code: { at: new Date(NOW + 1) } }, stamping);
    database.intercept('Commit', () => admin.doc('codes/code').delete());
    await codes.doc('code').set({ n: 1 }, { merge: true });
    expect(await all('codes')).toEqual({ code: { at: FUTURE, n: 1 } });
  });
});

describe('an expired document', () => {
  test('cannot be revived by an update', async () => {
    const { db, codes, all, admin } = await guarded(dead);
    const ref = codes.doc('code');
    const { updateTime: lastUpdateTime } = await admin.doc(ref.path).get();
    await expect(ref.update({ at: FUTURE })).rejects.toMatchObject({ code: 5 });
    await expect(ref.update({ at: FUTURE }, { lastUpdateTime })).rejects.toMatchObject({ code: 9 });
    await expect(ref.delete({ exists: true })).rejects.toMatchObject({ code: 5 });
    await expect(db.batch().set(codes.doc('other'), {}).update(ref, { at: FUTURE }).commit()).rejects.toThrow(
      /NOT_FOUND/,
    );
    await expect(db.runTransaction(async (t) => void t.update(ref, { at: FUTURE }))).rejects.toThrow(/NOT_FOUND/);
    const writer = db.bulkWriter();
    const outcomes = Promise.allSettled([writer.update(ref, { at: FUTURE }), writer.set(db.doc('users/ann'), {})]);
    await writer.close();
    expect(await outcomes).toMatchObject([{ reason: { code: 5 } }, { status: 'fulfilled' }]);
    expect(await all('codes')).toEqual(dead);
  });

  test('nor by one that read it just before it was made to expire', async () => {
    const { codes, all, database, update } = await guarded({ code: { at: FUTURE } });
    database.intercept('Commit', () => update('codes', 'code', { at: PAST }));
    await expect(codes.doc('code').update({ at: new Date(NOW + 2 * HOUR) })).rejects.toMatchObject({ code: 5 });
    expect(await all('codes')).toEqual({ code: { at: PAST } });
  });

  test('leaves nothing to a merge', async () => {
    const { codes, all } = await guarded(dead, stamping);
    await codes.doc('code').set({ tries: FieldValue.increment(1) }, { merge: true });
    expect(await all('codes')).toEqual({ code: { at: FUTURE, tries: 1 } });
  });

  test('makes way for exactly one of many creates', async () => {
    const { codes, all } = await guarded(dead, stamping);
    const outcomes = await Promise.allSettled(Array.from({ length: 10 }, (_, n) => codes.doc('code').create({ n })));
    expect(outcomes.map(({ reason }) => reason?.code ?? 0).sort()).toEqual([0, ...Array(9).fill(6)]);
    expect(await all('codes')).toEqual({ code: { at: FUTURE, n: outcomes.findIndex(({ reason }) => !reason) } });
  });

  test('makes way inside a transaction', async () => {
    const { db, codes, all } = await guarded(dead, stamping);
    const work = async (t) => (await t.get(codes.doc('code'))).exists || t.create(codes.doc('code'), { n: 1 });
    await db.runTransaction(work, { maxAttempts: 1 });
    expect(await all('codes')).toEqual({ code: { at: FUTURE, n: 1 } });
  });

  test.each([
    ['set', (ref) => ref.set({})],
    ['create', (ref) => ref.create({})],
    ['merge', (ref) => ref.set({}, { merge: true })],
    ['delete', (ref) => ref.delete()],
    ['transaction', (ref) => ref.firestore.runTransaction((t) => t.get(ref).then(() => t.create(ref, {})))],
  ])('reaches its handler when a %s replaces it, and a live one does not', async (_, write) => {
    const { codes, shelf } = await guarded({ ...dead, live: { at: FUTURE } }, stamping);
    const secrets = [];
    shelf.onExpire('codes', (records) => secrets.push(...records.map(({ data }) => data.secret)));
    await write(codes.doc('code'));
    await codes.doc('live').set({});
    await shelf.sweep();
    expect(secrets).toEqual(['old']);
  });

  test('does not make way while its policy is held', async () => {
    const records = many('dead', 101, { at: PAST });
    const { codes, all } = await guarded(records);
    await expect(codes.doc('dead0000').create({})).rejects.toMatchObject({ code: 'HELD' });
    expect(await all('codes')).toEqual(records);
  });

  test('goes with the rest in a recursive delete', async () => {
    const { db, codes, ids, put, client } = await guarded({ ...dead, live: { at: FUTURE } });
    await Promise.all([put('codes/code/below', { one: {} }), put('users', { ann: {} })]);
    await client.recursiveDelete(client.collection('unused'));
    await db.recursiveDelete(codes);
    expect([await ids(), await ids('codes/code/below'), await ids('users')]).toEqual([[], [], ['ann']]);
  });
});

test('racing writes to a live document all land', async () => {
  const { codes, all } = await guarded({}, stamping);
  const count = (more) => codes.doc('code').set({ n: FieldValue.increment(1), ...more }, { merge: true });
  await Promise.all(Array.from({ length: 20 }, (_, index) => count(index % 2 ? { at: FUTURE } : {})));
  expect(await all('codes')).toEqual({ code: { at: FUTURE, n: 20 } });
});

test("the caller's own preconditions still fail", async () => {
  const { db, codes, update } = await guarded({ code: { at: FUTURE } });
  const { updateTime: lastUpdateTime } = await codes.doc('code').get();
  await update('codes', 'code', { n: 1 });
  await expect(codes.doc('code').update({ n: 2 }, { lastUpdateTime })).rejects.toMatchObject({ code: 9 });
  const batch = db.batch().set(codes.doc('new'), {}).update(db.doc('users/nobody'), { n: 1 });
  await expect(batch.commit()).rejects.toMatchObject({ code: 5 });
});

test('a create or a set costs no read', async () => {
  const { codes, database } = await guarded({}, stamping);
  await codes.doc('first').set({});
  database.takeUsage();
  await Promise.all([codes.add({}), codes.doc('set').set({})]);
  expect(database.usage).toEqual({ reads: 0, writes: 2, deletes: 0 });
});

test('with cleanOnWrite, 150 live codes and one insert leave 151', async () => {
  const records = { ...many('live', 150, { at: FUTURE }), ...many('dead', 3, { at: PAST }) };
  const { codes, ids } = await guarded(records, { codes: { ...stamping.codes, cleanOnWrite: true } });
  await codes.doc('new').set({});
  expect(await ids()).toEqual([...Object.keys(many('live', 150, {})), 'new']);
});
