import type { Binary, ClientSession, Collection } from 'mongodb';
import { partsOf } from '../../engine/outbox/entry.ts';
import type { Entry, Queue } from '../../engine/outbox/outbox-store.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { toKey } from './mongodb-key.ts';

export const OUTBOX = '_shelflife_outbox';
const PART = 8 * 2 ** 20;

/** An entry's first document has its policy and head. A long body goes on in documents `ID.1`, `ID.2` and so on. */
interface Part {
  _id: string;
  policy?: string;
  head?: string;
  body: Binary | Buffer;
}

const partId = (id: string, place: number): string => (place === 0 ? id : `${id}.${place}`);
const laterParts = (id: string): object => ({ _id: { $gt: `${id}.`, $lt: `${id}/` } });

/** The collection that holds the entries of all policies. */
export class MongodbQueues {
  readonly #connection: MongodbConnection;
  #created: Promise<unknown> | undefined;

  constructor(connection: MongodbConnection) {
    this.#connection = connection;
  }

  /** Comes before the first write, since a transaction cannot always create a collection. */
  async create(): Promise<void> {
    this.#created ??= this.#on((parts) => parts.createIndex({ policy: 1, head: 1, _id: 1 })).catch((error) => {
      this.#created = undefined;
      throw error;
    });
    await this.#created;
  }

  async write(policy: string, { id, head, body }: Entry, session?: ClientSession): Promise<void> {
    for (const [place, part] of partsOf(body, PART).entries()) {
      const document = { _id: partId(id, place), ...(place === 0 && { policy: toKey(policy), head }), body: part };
      await this.#on((parts) => parts.insertOne(document, session && { session }));
    }
  }

  queue(policy: string): Queue {
    return {
      list: async () => {
        const options = { projection: { head: 1 }, batchSize: 5000 };
        const found = await this.#on((parts) => parts.find({ policy: toKey(policy) }, options).toArray());
        return new Map(found.map(({ _id, head }) => [_id, head as string]));
      },
      body: async (id) => {
        const found: Uint8Array[] = [];
        while ((found.at(-1)?.length ?? PART) === PART) {
          const part = await this.#on((parts) => parts.findOne({ _id: partId(id, found.length) }));
          if (!part) break;
          found.push((part.body as Binary).value());
        }
        return found.length > 0 ? Buffer.concat(found) : undefined;
      },
      put: async (entry) => {
        await this.create();
        await this.write(policy, entry);
      },
      swap: async (_id, head, next) =>
        (await this.#on((parts) => parts.updateOne({ _id, head }, { $set: { head: next } }))).matchedCount > 0,
      drop: async (_id, bytes) => {
        if (bytes > PART) await this.#on((parts) => parts.deleteMany(laterParts(_id)));
        // If a failover undoes this, the entry is delivered once more.
        await this.#on((parts) => parts.deleteOne({ _id }, { writeConcern: { w: 1 } }));
      },
    };
  }

  #on<T>(work: (parts: Collection<Part>) => Promise<T>): Promise<T> {
    return this.#connection.on(OUTBOX, (collection) => work(collection as unknown as Collection<Part>));
  }
}
