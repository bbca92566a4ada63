import type { Document } from 'mongodb';
import { gather } from '../../engine/gather.ts';
import type { State } from '../../engine/store.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { AFTER_ALL, fromKey, toKey } from './mongodb-key.ts';
import { swapDocument } from './mongodb-swap.ts';

const NAME = '_shelflife';

export function mongodbState(connection: MongodbConnection): State {
  const toDocument = (text: string | undefined): { text: string } | undefined =>
    text === undefined ? undefined : { text };
  const read = (_id: Document): Promise<Map<string, string>> =>
    connection.on(NAME, async (state) => {
      const entries = await state.find({ _id }, { batchSize: 10_000 }).toArray();
      return new Map(entries.map(({ _id, text }) => [fromKey(_id as string), text]));
    });
  return {
    // Many policies read their entries at the same moments.
    get: gather(async (keys: string[]) => {
      const found = await read({ $in: keys.map(toKey) });
      return keys.map((key) => found.get(key));
    }),

    list: (prefix) => read({ $gte: toKey(prefix), $lt: toKey(prefix) + AFTER_ALL }),

    swap: (key, expected, next) =>
      connection.on(NAME, (state) => swapDocument(state, toKey(key), toDocument(expected), toDocument(next))),
  };
}
