import fc from 'fast-check';
import { expect, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { documentIdOf, escapeText, isValidId, unescapeText } from '../../src/stores/firestore/firestore-paths.ts';
import { firestore } from '../../src/stores/firestore/index.ts';
import { FUTURE, HOUR, open } from './support.ts';

test('renewing an entry costs one read and one write', async () => {
  const { store, database } = await open();
  await store.state.swap('lease', undefined, 'a');
  database.takeUsage();
  expect(await store.state.swap('lease', await store.state.get('lease'), 'b')).toBe(true);
  expect(database.usage).toEqual({ reads: 1, writes: 1, deletes: 0 });
});

test('a swap goes by the text, also when the entry was rewritten since it was read', async () => {
  const { store, admin } = await open();
  await store.state.swap('lease', undefined, 'a');
  await store.state.get('lease');
  await admin.doc('_shelflife/lease').update({ text: 'b' });
  await admin.doc('_shelflife/lease').update({ text: 'a' });
  expect(await store.state.swap('lease', 'a', 'c')).toBe(true);
  expect(await store.state.swap('lease', 'a', 'd')).toBe(false);
  expect(await store.state.get('lease')).toBe('c');
});

test('a write whose reply is lost is not sent again, and one that was aborted is', async () => {
  const { store, database } = await open();
  database.fail('Commit', 'UNAVAILABLE', { after: true });
  await expect(store.state.swap('one', undefined, 'a')).rejects.toMatchObject({ code: 'UNREACHABLE', transient: true });
  database.fail('Commit', 'ABORTED');
  expect(await store.state.swap('two', undefined, 'a')).toBe(true);
  expect(database.calls).toEqual(['Commit', 'Commit', 'Commit']);
});

test('watch follows the entries under a prefix', async () => {
  const { store } = await open();
  let seen: unknown;
  const stop = store.state.watch('live:', (entries) => (seen = Object.fromEntries(entries)), expect.unreachable);
  await expect.poll(() => seen).toEqual({});
  await store.state.swap('other', undefined, 'x');
  await store.state.swap('live:a/b', undefined, 'y');
  await expect.poll(() => seen).toEqual({ 'live:a/b': 'y' });
  stop();
});

test("the time is the server's", async () => {
  const { store, database } = await open();
  database.clockOffset = -24 * HOUR;
  expect(Math.round(((await store.now()) - Date.now()) / HOUR)).toBe(-24);
});

test('any text has a document id of its own', () => {
  const unit = fc.constantFrom('%', '/', '.', '_', '__', '-', '#', '002f', '\ud800', '\udc00', '\0', '码');
  const property = fc.property(fc.string({ unit }), (text) => {
    expect(isValidId(documentIdOf(text)) && documentIdOf(text).isWellFormed()).toBe(true);
    expect(unescapeText(escapeText(text))).toBe(text);
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('a record with a long id and a nested field comes back as it went in', async () => {
  const { store, policyOf } = await open();
  const table = store.table(policyOf({ expireAt: 'meta.at' }));
  const id = '码/'.repeat(400);
  await table.put([{ id, json: '1', time: FUTURE }]);
  const [row] = await table.page(undefined, 10);
  expect([row.id, row.time.toDate()]).toEqual([id, FUTURE]);
  expect(await table.swap(id, row, { id, json: '2', time: undefined })).toBe(true);
  expect(await table.get(id)).toEqual({ id, json: '2', time: undefined });
});

test('an instance with useBigInt works as any other, and one that is terminated says so', async () => {
  const { connect, put, ids } = await open();
  const client = connect({ useBigInt: true });
  const policies = {
    codes: { expireAt: 'at', format: 'millis', where: { tries: { $gte: 1 } } },
    keys: { expireAt: 'at' },
  };
  const shelf = shelflife({ store: firestore(client), policies });
  await put('codes', { old: { at: Date.now() - HOUR, tries: 1 }, spared: { at: Date.now() - HOUR, tries: 0 } });
  await shelf.records('keys').set('a', 1, { ttl: '1h' });
  expect(await shelf.records('keys').take('a')).toBe(1);
  expect([(await shelf.sweep()).removed, await ids()]).toEqual([1, ['spared']]);
  await client.terminate();
  await expect(shelf.sweep()).rejects.toMatchObject({ code: 'CLOSED' });
});
