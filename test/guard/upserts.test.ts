import { describe, expect, it } from 'vitest';
import { FUTURE, NOW, useDatabase } from './setting.ts';

const setting = useDatabase();
const STAMP = new Date(NOW + 60_000);
const upsert = { upsert: true };

it.each([
  ['a path into a subdocument', { 'user.id': 7 }, { user: { id: 7, name: 'Ada' } }, { user: { id: 7 } }],
  ['an element of an array', { tags: 'a' }, { tags: ['a', 'b'] }, { tags: 'a' }],
  ['a null for a missing field', { gone: null }, { at: FUTURE }, { gone: null }],
])('stamps only the new document of a pipeline whose filter has %s', async (_, filter, fields, seed) => {
  const { guarded, raw } = await setting({ expireAt: 'at', ttl: '1m' }, [{ _id: 'old', ...fields }]);
  for (const _id of ['old', 'new']) await guarded.updateOne({ _id, ...filter }, [{ $set: { n: 1 } }], upsert);
  expect(await raw.find().sort('_id').toArray()).toEqual([
    { _id: 'new', ...seed, n: 1, at: STAMP },
    { _id: 'old', ...fields, n: 1 },
  ]);
});

it.each([true, false])(
  'leaves a deadline that $set gives as undefined (ignoreUndefined: %s)',
  async (ignoreUndefined) => {
    const { guarded, raw } = await setting({ expireAt: 'at', ttl: '1m' }, [{ _id: 'old', at: FUTURE }]);
    for (const _id of ['old', 'new']) {
      await guarded.updateOne({ _id }, { $set: { at: undefined } }, { ...upsert, ignoreUndefined });
    }
    expect(await raw.find().sort('_id').toArray()).toEqual([
      { _id: 'new', at: STAMP },
      { _id: 'old', at: FUTURE },
    ]);
  },
);

const around = [
  ['$set', { $set: { meta: { n: 1 } } }],
  ['a pipeline', [{ $set: { meta: { $literal: { n: 1 } } } }]],
  ['a new root', [{ $replaceWith: { _id: '$_id', meta: { n: 1 } } }]],
];
const before = [
  { _id: 'never', meta: { at: null } },
  { _id: 'permanent', meta: {} },
  { _id: 'timed', meta: { at: FUTURE } },
];
const after = [
  { _id: 'never', meta: { n: 1 } },
  { _id: 'new', meta: { n: 1, at: STAMP } },
  { _id: 'permanent', meta: { n: 1 } },
  { _id: 'timed', meta: { n: 1, at: STAMP } },
];

describe.each(around)('an upsert that sets all around the field by %s', (_, update) => {
  it('gives no deadline to a document that had none', async () => {
    const { guarded, raw } = await setting({ expireAt: 'meta.at', ttl: '1m' }, before);
    for (const { _id } of after) await guarded.updateOne({ _id }, update, upsert);
    expect(await raw.find().sort('_id').toArray()).toEqual(after);
  });

  it('tells them apart in a bulk write', async () => {
    const { guarded, raw } = await setting({ expireAt: 'meta.at', ttl: '1m' }, before);
    await guarded.bulkWrite(after.map(({ _id }) => ({ updateOne: { filter: { _id }, update, ...upsert } })));
    expect(await raw.find().sort('_id').toArray()).toEqual(after);
  });
});
