import { describe, expect, it } from 'vitest';
import { ShelflifeError } from '../../src/index.ts';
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

  it('are replaced under a held edit if the approved form has expired them too', async () => {
    const { db, shelf } = await mistyped(harness);
    await db
      .shelf(keeping('30d'))
      .records('notes')
      .set('old', 0, { at: Date.now() - DAY });
    expect(await shelf.records('notes').set('old', 'new')).toBe(true);
    expect(await shelf.records('notes').get('old')).toBe('new');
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

describe('a MongoDB guard in a process that a deploy has yet to replace', () => {
  /** Notes of 2 and of 60 days old, the guard of a process with a `keep` of 30d, and a newer form approved. */
  async function overtaken(newer) {
    const db = await arena(mongodb);
    await db.create('notes', ['at']);
    const old = db.shelf(keeping('30d'));
    await old.sweep();
    const shelf = db.shelf({ notes: { since: 'at', ...newer } });
    await shelf.sweep({ approve: true });
    await db.put('notes', { recent: { at: db.at(-2 * DAY) }, ancient: { at: db.at(-60 * DAY) } });
    return { db, shelf, notes: old.guard(db.client.collection('notes')) };
  }

  it.each(['7d', '45d'])('takes the key of a document that a keep of %s has expired too', async (keep) => {
    const { db, shelf, notes } = await overtaken({ keep });
    expect(await notes.deleteOne({ _id: 'ancient' })).toMatchObject({ deletedCount: 0 });
    await notes.insertOne({ _id: 'ancient', n: 1 });
    expect((await db.all('notes')).ancient).toMatchObject({ n: 1 });
    expect((await shelf.sweep({ dryRun: true })).policies).toMatchObject([{ state: 'done' }]);
  });

  it.each([
    { keep: '90d' },
    { keep: '30d', where: { hold: false } },
    { keep: '30d', cascade: [{ collection: 'lines', foreignKey: 'note' }] },
  ])('removes nothing that %j keeps, or would remove in another way', async (newer) => {
    const { db, notes } = await overtaken(newer);
    await expect(notes.insertOne({ _id: 'ancient' })).rejects.toMatchObject(HELD);
    expect(await db.ids('notes')).toEqual(['ancient', 'recent']);
  });
});

it('lets a MongoDB user who may not read _shelflife delete and upsert', async () => {
  const db = await arena(mongodb);
  let asked = 0;
  const get = async () => {
    asked++;
    throw new ShelflifeError('PERMISSION', 'Not authorized.');
  };
  const shelf = db.shelf(keeping('30d'), { store: { state: { ...db.store.state, get } } });
  const notes = shelf.guard(db.client.collection('notes'));
  expect(await notes.updateOne({ n: 1 }, { $set: { n: 2 } }, { upsert: true })).toMatchObject({ upsertedCount: 1 });
  expect(await notes.deleteOne({ n: 2 })).toMatchObject({ deletedCount: 1 });
  expect(asked).toBe(1);
});
