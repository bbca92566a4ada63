// The contract, and the guard, on a Firestore that others wrote from their own reading of Google's documentation.
import { FirestoreMock } from '@firebase-bridge/firestore-admin';
import { describe, expect, it, onTestFinished, test } from 'vitest';
import { shelflife } from '../../src/index.ts';
import { firestore } from '../../src/stores/firestore/index.ts';
import { manualClock, storeContract } from '../../src/testing/index.ts';
import { plainAccess } from '../support/firestore-harness.ts';
import { idsOf } from './guard-support.ts';
import { FUTURE, NOW, PAST } from './support.ts';

async function open() {
  const mock = new FirestoreMock();
  const client = mock.createDatabase().firestore();
  return { ...plainAccess(client), client, store: firestore(client), close: async () => mock.deleteAll() };
}

// Its `orderBy` keeps documents that lack the field, which Firestore's does not. That is how the probe finds them.
const isItsFault = (name) => name.startsWith('names the other fields');

describe('the contract', () => storeContract((name, check) => (isItsFault(name) ? it.fails : it)(name, check), open));

test('the guard', async () => {
  const { store, client, put, all, close } = await open();
  onTestFinished(close);
  await put('codes', { a: { at: PAST }, b: { at: PAST }, c: { at: FUTURE }, d: {} });
  const clock = manualClock(new Date(NOW));
  const codes = shelflife({ store, clock, policies: { codes: { expireAt: 'at', ttl: '1h' } } }).guard(
    client.collection('codes'),
  );

  expect((await codes.doc('a').get()).exists).toBe(false);
  expect(idsOf(await codes.limit(1).get())).toEqual(['c']);
  expect((await codes.count().get()).data().count).toBe(2);
  await expect(codes.doc('a').update({ at: FUTURE })).rejects.toMatchObject({ code: 5 });
  await codes.doc('a').create({ n: 1 });
  expect((await all('codes')).a).toEqual({ at: FUTURE, n: 1 });

  let heard: string[];
  onTestFinished(codes.onSnapshot((snapshot) => (heard = idsOf(snapshot))));
  await expect.poll(() => heard).toEqual(['a', 'c', 'd']);
  clock.advance('1h');
  await expect.poll(() => heard).toEqual(['d']);
});
