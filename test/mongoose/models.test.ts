import { expect, it } from 'vitest';
import { expiry } from '../../src/integrations/mongoose/index.ts';
import { ago, unconnected } from './setting.ts';

async function setting() {
  const made = unconnected();
  const { mongoose } = made;
  await made.connect();
  await made.raw('notes').insertOne({ at: ago(120) });
  const define = (name, expires) => {
    const schema = new mongoose.Schema({ at: { type: Date, expires } }, { autoIndex: false });
    return mongoose.model(name, schema.plugin(expiry), 'notes');
  };
  return { ...made, define };
}

it('guards a model that is deleted and defined again', async () => {
  const { mongoose, define } = await setting();
  await define('Note', '1h').init();
  mongoose.deleteModel('Note');
  expect(await define('Note', '1h').countDocuments()).toBe(0);
});

it('does not let a second model shorten the `expires` of the first', async () => {
  const { define } = await setting();
  const Note = define('Note', '7d');
  expect(() => define('Draft', '1h')).toThrow(/goes against the policy "notes.at"/);
  expect(await Note.countDocuments()).toBe(1);
});

it('stamps a field that a strict schema does not have', async () => {
  const { mongoose, raw } = await setting();
  const schema = new mongoose.Schema({ n: Number }, { strict: 'throw' });
  await mongoose.model('Code', schema.plugin(expiry, { policy: { expireAt: 'at', ttl: '5m' } })).create({ n: 1 });
  expect(await raw('codes').findOne()).toMatchObject({ n: 1, at: expect.any(Date) });
});
