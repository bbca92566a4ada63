import { describe, expect, it } from 'vitest';
import { harness as firestore } from '../support/firestore-harness.ts';
import { harness as mongodb } from '../support/mongodb-harness.ts';
import { harness as rtdb } from '../support/rtdb-harness.ts';
import { arena, DAY, many } from '../support/shelves.ts';
import { stores } from '../support/stores.ts';

const keeping = (keep) => ({ notes: { since: 'at', keep } });
const HELD = { code: 'HELD' };

/** Notes of a day old under an approved `keep` of 30d, and a second process in which that is mistyped as 30m. */
async function mistyped(harness, count = 101) {
  const db = await arena(harness);
  // On SQLite, records() makes the table itself.
  if (harness.name !== 'sqlite') await db.create('notes', ['at']);
  const before = db.shelf(keeping('30d'));
  const entries = Object.entries(many(count, 'n', (n) => n));
  await before.records('notes').setMany(entries, { at: Date.now() + 29 * DAY });
  await before.sweep();
  return { db, stored: await db.all('notes'), shelf: db.shelf(keeping('30m')) };
}

describe.each(stores)('records on $name', (harness) => {
  it('destroy nothing that a held edit hides, and go on once it is approved', async () => {
    const { db, stored, shelf } = await mistyped(harness);
    const notes = shelf.records('notes');
    expect([await notes.get('n0'), await notes.take('n0')]).toEqual([undefined, undefined]);
    await expect(notes.set('n0', 'new')).rejects.toMatchObject(HELD);
    await expect(notes.set('n0', 'new', { ifAbsent: true })).rejects.toMatchObject(HELD);
    await expect(notes.setMany([['n0', 'new']])).rejects.toMatchObject(HELD);
    expect(await db.all('notes')).toEqual(stored);

    expect(await notes.set('other', 'new')).toBe(true);
    await shelf.update(keeping('30m'), { approve: true });
    expect(await notes.set('n0', 'new', { ifAbsent: true })).toBe(true);
  });

  it('are replaced under an edit that is harmless', async () => {
    const notes = (await mistyped(harness, 2)).shelf.records('notes');
    await notes.set('n0', 'new');
    expect(await notes.get('n0')).toBe('new');
  });
});

it('fails a MongoDB write that would miss or double a document that a held edit hides', async () => {
  const { db, stored, shelf } = await mistyped(mongodb);
  const notes = shelf.guard(db.client.collection('notes'));
  const [filter, update] = [{ value: '0' }, { $set: { hold: true } }];
  for (const write of [
    () => notes.deleteOne(filter),
    () => notes.deleteMany(),
    () => notes.updateMany(filter, update),
    () => notes.updateOne(filter, update, { upsert: true }),
    () => notes.findOneAndReplace(filter, {}, { upsert: true }),
    () => notes.bulkWrite([{ insertOne: { document: {} } }, { deleteMany: { filter } }]),
  ]) {
    await expect(write(), String(write)).rejects.toMatchObject(HELD);
  }
  expect(await db.all('notes')).toEqual(stored);

  expect(await notes.updateOne(filter, update)).toMatchObject({ matchedCount: 0 });
  expect(await notes.updateOne({ value: 'new' }, update, { upsert: true })).toMatchObject({ upsertedCount: 1 });
  await shelf.update(keeping('30m'), { approve: true });
  expect(await notes.deleteMany()).toMatchObject({ deletedCount: 1 });
});

it('fails a Firestore set over a document that a held edit hides', async () => {
  const { db, stored, shelf } = await mistyped(firestore);
  const notes = shelf.guard(db.client.collection('notes'));
  await expect(notes.doc('n0').set({ value: 'new' })).rejects.toMatchObject(HELD);
  expect(await db.all('notes')).toEqual(stored);
  await notes.doc('other').set({ value: 'new' });
});

it('fails a Realtime Database write that would drop the records that a held edit hides', async () => {
  const { db, stored, shelf } = await mistyped(rtdb);
  const notes = shelf.guard(db.client.ref('notes'));
  await expect(notes.set({ ...(await notes.get()).val(), other: { value: 'new' } })).rejects.toMatchObject(HELD);
  await expect(notes.child('n0').set({ value: 'new' })).rejects.toMatchObject(HELD);
  expect(await db.all('notes')).toEqual(stored);
  await notes.child('other').set({ value: 'new' });
});
