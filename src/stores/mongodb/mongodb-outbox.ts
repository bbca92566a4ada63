import type { Document, WriteError } from 'mongodb';
import { chunks } from '../../engine/outbox/entry.ts';
import type {
  ChildPage,
  Finder,
  Insertion,
  Intake,
  OutboxStore,
  Ref,
  Version,
} from '../../engine/outbox/outbox-store.ts';
import { type Candidate, scanning } from '../../engine/scanning.ts';
import type { Remover } from '../../engine/sweeper.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { valueAt } from '../../policy/field-path.ts';
import type { CascadeLink } from '../../policy/policy.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { CODES } from './mongodb-errors.ts';
import { Feed } from './mongodb-feed.ts';
import { boundsOf, filterWith, projectionOf } from './mongodb-filter.ts';
import { objectIdMaker } from './mongodb-object-id.ts';
import { MongodbCodec } from './mongodb-outbox-codec.ts';
import { Mover, type Selection } from './mongodb-outbox-move.ts';
import { partitionEmptier } from './mongodb-outbox-partitions.ts';
import { MongodbQueues } from './mongodb-outbox-queue.ts';
import { idText } from './mongodb-scanner.ts';
import { Target } from './mongodb-target.ts';

const IDS_AT_ONCE = 2000;

interface Found extends Candidate {
  readonly id: unknown;
  /** The cursor that gave it, which has the ones after it. */
  readonly feed: Feed;
}

export function mongodbOutbox(connection: MongodbConnection): OutboxStore {
  const codec = new MongodbCodec(connection.db);
  const queues = new MongodbQueues(connection);
  const mover = new Mover(connection, codec, queues);

  /** What a foreign key may hold for an id. Applications often keep an ObjectId as its hex text. */
  function formsOf(ref: Ref): unknown[] {
    const id = codec.idOf(ref);
    return id instanceof codec.bson.ObjectId ? [id, ref.id] : [id];
  }

  function finder(target: Target): Finder<Found> {
    const { policy } = target;
    // The server has judged a date, also one in an array or beyond JavaScript's range.
    const timeIn = (record: Document): unknown =>
      policy.arrays ? new Date((target.deadlineOf(record) ?? 0) - policy.keep) : valueAt(record, policy.field);
    return {
      refOf: ({ id }) => codec.refOf(policy.collection, id),
      async scan(range, after, limit) {
        const objectId = await connection.call(async () => objectIdMaker(connection.db));
        const filter = filterWith(policy, boundsOf(policy, range, objectId));
        const feed = after?.feed ?? new Feed(target, filter, projectionOf(policy, true));
        return (await feed.take(limit)).map((record) => ({ id: record._id, value: timeIn(record), feed }));
      },
    };
  }

  function remover(target: Target, intake: Intake): Remover {
    const { policy } = target;
    async function move(ids: readonly unknown[], cutoff: number): Promise<Ref[]> {
      const bounds = await target.bounds({ cutoff });
      if (!bounds) return [];
      const selection: Selection = {
        collection: policy.collection,
        byIds: (some) => target.byIds(some, filterWith(policy, bounds)),
        causeOf(document) {
          const deadline = target.deadlineOf(document) ?? (policy.arrays ? 0 : Number.POSITIVE_INFINITY);
          return deadline <= cutoff ? { deadline } : undefined;
        },
      };
      return mover.move(selection, ids, intake);
    }
    const { pass } = scanning(policy, {
      scan: finder(target).scan,
      async remove(found, cutoff) {
        const moved = await move(
          found.map(({ id }) => id),
          cutoff,
        );
        if (moved.length === found.length) return found;
        const gone = new Set(moved.map(({ id }) => id));
        return found.filter(({ id }) => gone.has(idText(id)));
      },
    });
    return { pass, evict: async (ids, cutoff) => (await move(ids, cutoff)).length };
  }

  async function* children(link: CascadeLink, parents: readonly Ref[], limit: number): AsyncGenerator<ChildPage> {
    const { collection, foreignKey } = link;
    // A null foreign key points at nothing.
    for (const some of chunks(
      parents.filter(({ key }) => key !== 'null'),
      IDS_AT_ONCE,
    )) {
      const byId = new Map(some.map((parent) => [parent.id, parent]));
      // An array of parents is no foreign key: the child may have others that live.
      const parentOf = (child: Document): Ref | undefined => {
        const held = valueAt(child, foreignKey);
        return held === undefined || Array.isArray(held) ? undefined : byId.get(idText(held));
      };
      const pointing = { [foreignKey]: { $in: some.flatMap(formsOf) } };
      const move: ChildPage['move'] = async (chosen, intake) => {
        const orphaning = new Set(chosen.map(({ parent }) => parent));
        const selection: Selection = {
          collection,
          byIds: async (ids) => [{ $and: [{ _id: { $in: ids } }, pointing] }, { hint: { _id: 1 } }],
          causeOf(child) {
            const parent = parentOf(child);
            return parent && orphaning.has(parent) ? { parent, link } : undefined;
          },
        };
        return (
          await mover.move(
            selection,
            chosen.map((child) => codec.idOf(child)),
            intake,
          )
        ).length;
      };
      const options = { projection: { [foreignKey]: 1 }, batchSize: limit };
      const cursor = connection.db.collection(collection).find(pointing, options);
      try {
        while (await connection.call(() => cursor.hasNext(), collection)) {
          const page = cursor.readBufferedDocuments().flatMap((child) => {
            const parent = parentOf(child);
            return parent ? [{ ...codec.refOf(collection, child._id), parent }] : [];
          });
          if (page.length > 0) yield { children: page, move };
        }
      } finally {
        await connection.call(() => cursor.close()).catch(() => undefined);
      }
    }
  }

  async function insert(collection: string, versions: readonly Version[]): Promise<Insertion[]> {
    const documents = versions.map((version) => codec.writable(version)) as never[];
    const failures = await connection.on(collection, (records) =>
      records.insertMany(documents, { ordered: false, forceServerObjectId: true }).then(
        () => [],
        (error: { writeErrors?: WriteError | WriteError[] }) => {
          const own = [error.writeErrors ?? []].flat();
          return own.length > 0 ? own : Promise.reject(error);
        },
      ),
    );
    const insertions = versions.map((): Insertion => 'inserted');
    for (const { index, code, errmsg } of failures) {
      insertions[index] = code === CODES.duplicateKey ? 'exists' : { refused: `${errmsg?.slice(0, 200)}.` };
    }
    return insertions;
  }

  return {
    ...partitionEmptier(connection, mover),
    codec,
    insert,
    queue: (policy) => queues.queue(policy),
    finder: (policy) => finder(new Target(connection, policy)),
    children: (link, _from, parents, limit) => children(link as CascadeLink, parents, limit),
    covers: (policy, collection) => policy.collection === collection,
    read: (refs) => mover.read(refs),

    async remover(policy, intake) {
      const target = new Target(connection, policy);
      if (!(await target.layout()).timeSeries) return remover(target, intake);
      throw new ShelflifeError('UNSUPPORTED', `MongoDB itself expires "${policy.collection}", without a word.`, {
        hint: 'A time-series collection cannot have `archive`, `webhook`, `cascade` or a handler.',
      });
    },

    async exist(refs) {
      const inUse = new Set<string>();
      for (const collection of new Set(refs.map((ref) => ref.collection))) {
        const filter: Document = { _id: { $in: refs.filter((ref) => ref.collection === collection).flatMap(formsOf) } };
        const found = await connection.on(collection, (all) => all.find(filter, { projection: { _id: 1 } }).toArray());
        for (const { _id } of found) inUse.add(`${collection}\0${idText(_id)}`);
      }
      return refs.map(({ collection, id }) => inUse.has(`${collection}\0${id}`));
    },
  };
}
