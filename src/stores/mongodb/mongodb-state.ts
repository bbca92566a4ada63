import type { State } from '../../engine/store.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { AFTER_ALL, fromKey, toKey } from './mongodb-key.ts';
import { swapDocument } from './mongodb-swap.ts';

const NAME = '_shelflife';

export function mongodbState(connection: MongodbConnection): State {
  const toDocument = (text: string | undefined): { text: string } | undefined =>
    text === undefined ? undefined : { text };
  return {
    get: (key) => connection.on(NAME, async (state) => (await state.findOne({ _id: toKey(key) }))?.text),

    list: (prefix) =>
      connection.on(NAME, async (state) => {
        const range = { $gte: toKey(prefix), $lt: toKey(prefix) + AFTER_ALL };
        const entries = await state.find({ _id: range }, { batchSize: 10_000 }).toArray();
        return new Map(entries.map(({ _id, text }) => [fromKey(_id as string), text]));
      }),

    swap: (key, expected, next) =>
      connection.on(NAME, (state) => swapDocument(state, toKey(key), toDocument(expected), toDocument(next))),
  };
}
