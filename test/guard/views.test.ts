import { expect, it } from 'vitest';
import { FUTURE, PAST, useDatabase } from './setting.ts';

const setting = useDatabase();
const RECORDS = [
  { _id: 'dead', at: PAST },
  { _id: 'live', at: FUTURE },
];

it('refuses every read of a view that would show expired documents', async () => {
  const { db, name, shelf, guarded } = await setting(undefined, RECORDS);
  await db.collection('plain').insertOne({ _id: 'plain' });
  await db.createCollection('direct', { viewOn: name, pipeline: [{ $project: { at: 0 } }] });
  await db.createCollection('stacked', { viewOn: 'direct', pipeline: [] });
  await db.createCollection('joining', { viewOn: 'plain', pipeline: [{ $unionWith: 'stacked' }] });

  for (const from of ['direct', 'stacked', 'joining']) {
    const view = shelf.guard(db.collection(from));
    for (const read of [
      () => view.findOne({ _id: 'dead' }),
      () => view.find().toArray(),
      () => view.aggregate().next(),
      () => view.count(),
      () => view.countDocuments(),
      () => view.estimatedDocumentCount(),
      () => view.distinct('_id'),
      () => guarded.aggregate([{ $facet: { all: [{ $lookup: { from, pipeline: [], as: 'all' } }] } }]).toArray(),
    ]) {
      await expect(read(), `${from} ${read}`).rejects.toMatchObject({
        code: 'UNSUPPORTED',
        message: expect.stringContaining(`"${from}"`),
      });
    }
  }
});

it('reads a view on other collections, asks about it once, and follows the policies', async () => {
  const { db, shelf } = await setting();
  const view = shelf.guard(db.collection('later'));
  expect(await view.countDocuments()).toBe(0);
  await db.collection('free').insertMany(RECORDS);
  await db.createCollection('later', { viewOn: 'free', pipeline: [] });
  expect(await view.countDocuments()).toBe(2);

  const sent = [];
  const note = ({ commandName }) => sent.push(commandName);
  db.client.on('commandStarted', note);
  await view.find().toArray();
  db.client.off('commandStarted', note);
  expect(sent).toEqual(['find']);

  await shelf.update({ free: { expireAt: 'at' } });
  await expect(view.countDocuments()).rejects.toThrow(/expired records of "free"/);
});
