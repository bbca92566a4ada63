import type { ClientSession, Document, FindOptions } from 'mongodb';
import { batches, chunks, sizeOf } from '../../engine/outbox/entry.ts';
import type { Cause, Intake, Outcome, Ref, Taken, Version } from '../../engine/outbox/outbox-store.ts';
import { fateOf } from '../../engine/outbox/settle.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { allOf } from './mongodb-filter.ts';
import type { MongodbCodec, Read } from './mongodb-outbox-codec.ts';
import type { MongodbQueues } from './mongodb-outbox-queue.ts';
import { inTransaction } from './mongodb-outbox-transaction.ts';
import type { QueryOptions } from './mongodb-target.ts';

/** `showRecordId` adds this to a document: the type of a Long, and the name. Eight bytes and the end follow. */
const RECORD_ID = Buffer.from('\x12$recordId\0', 'latin1');
/** A larger document might not fit into the command that deletes it. */
const LARGEST_LITERAL = 4 * 2 ** 20;
const DIGEST = [{ $toHashedIndexKey: '$$ROOT' }, { $bsonSize: '$$ROOT' }];

/** Which documents of a collection are to go. */
export interface Selection {
  readonly collection: string;
  /** Reaches those of the ids that are to go, as far as the server can tell. */
  byIds(ids: readonly unknown[]): Promise<[Document, QueryOptions]>;
  /** Undefined if the document is to stay. */
  causeOf(document: Document): Cause | undefined;
}

interface Doomed extends Read {
  readonly record: Taken;
}

/** `seen` is set if the server's reply was full, and others of the ids are still to be read. */
interface Round {
  readonly gone: readonly Ref[];
  readonly seen: readonly Read[] | undefined;
}

const idsOf = (reads: readonly Read[]): unknown[] => reads.map(({ document }) => document._id);
const recordsOf = (doomed: readonly Doomed[]): Taken[] => doomed.map(({ record }) => record);

/** Moves documents into the outbox: in a transaction, or on a standalone server by an intent. */
export class Mover {
  readonly #connection: MongodbConnection;
  readonly #codec: MongodbCodec;
  readonly #queues: MongodbQueues;
  #standalone: boolean | undefined;

  constructor(connection: MongodbConnection, codec: MongodbCodec, queues: MongodbQueues) {
    this.#connection = connection;
    this.#codec = codec;
    this.#queues = queues;
  }

  /** Gives those that went. */
  async move(selection: Selection, ids: readonly unknown[], intake: Intake): Promise<Ref[]> {
    if (ids.length === 0) return [];
    await this.#queues.create();
    const round = (await this.#isStandalone()) ? this.#byIntent : this.#atomically;
    const moved: Ref[] = [];
    for (let left = ids; left.length > 0; ) {
      const { gone, seen } = await round.call(this, selection, left, intake);
      for (const { collection, id, key } of gone) moved.push({ collection, id, key });
      const done = new Set(seen?.map(({ version }) => version.id));
      const rest = seen ? left.filter((id) => !done.has(this.#codec.refOf('', id).id)) : [];
      left = rest.length < left.length ? rest : [];
    }
    return moved;
  }

  async read(refs: readonly Ref[]): Promise<(Version | undefined)[]> {
    const found = new Map<string, Version>();
    const name = ({ collection, key }: Ref): string => `${collection}\0${key}`;
    for (const collection of new Set(refs.map((ref) => ref.collection))) {
      const here = refs.filter((ref) => ref.collection === collection);
      for (const some of chunks(here, 2000)) {
        const filter = { _id: { $in: some.map((ref) => this.#codec.idOf(ref)) } };
        const options = await this.#rawOptions();
        const all = await this.#connection.on(collection, (records) =>
          records.find(filter as Document, options).toArray(),
        );
        for (const { version } of all.map((bytes) => this.#toRead(collection, bytes)))
          found.set(name(version), version);
      }
    }
    const epoch = await this.#epoch();
    return refs.map((ref) => found.get(name(ref))).map((version) => version && { ...version, epoch });
  }

  /**
   * Names this run of a standalone server. An intent has it from before its documents were read, and `read` from
   * after, so if the two agree, no restart came between the readings.
   */
  async #epoch(): Promise<string | undefined> {
    if (!(await this.#isStandalone())) return undefined;
    return String((await this.#connection.hello()).topologyVersion?.processId);
  }

  async #isStandalone(): Promise<boolean> {
    this.#standalone ??= await this.#connection.hello().then(({ setName, msg }) => !setName && msg !== 'isdbgrid');
    return this.#standalone === true;
  }

  async #rawOptions(): Promise<FindOptions> {
    return { raw: true, ...((await this.#isStandalone()) && { showRecordId: true }) };
  }

  #toRead(collection: string, raw: unknown): Read {
    const bytes = raw as Buffer;
    const end = bytes.length - RECORD_ID.length - 9;
    if (!this.#standalone) return this.#codec.read(collection, bytes);
    // In a clustered collection the record id is made of `_id`, and so tells nothing.
    const numbered = bytes.subarray(end, -9).equals(RECORD_ID);
    const own = Buffer.from(bytes.subarray(0, (numbered ? end : bytes.lastIndexOf('$recordId\0') - 1) + 1));
    own.writeInt32LE(own.length);
    own[own.length - 1] = 0;
    return this.#codec.read(collection, own, numbered ? String(bytes.readBigInt64LE(bytes.length - 9)) : undefined);
  }

  /** Reads one reply's worth, at most 16 MB. */
  async #find(
    selection: Selection,
    ids: readonly unknown[],
    session?: ClientSession,
  ): Promise<{ doomed: Doomed[]; seen?: Read[] }> {
    const [filter, own] = await selection.byIds(ids);
    const options = { ...own, ...(await this.#rawOptions()), batchSize: ids.length + 1, ...(session && { session }) };
    const { all, more } = await this.#connection.on(selection.collection, async (records) => {
      const cursor = records.find(filter, options);
      await cursor.hasNext();
      const batch = { more: cursor.id?.isZero() === false, all: cursor.readBufferedDocuments() };
      await cursor.close();
      return batch;
    });
    const reads = all.map((bytes) => this.#toRead(selection.collection, bytes));
    const doomed = reads.flatMap((read) => {
      const cause = selection.causeOf(read.document);
      return cause ? [{ ...read, record: { ...read.version, cause } }] : [];
    });
    return { doomed, ...(more && { seen: reads }) };
  }

  async #atomically(selection: Selection, ids: readonly unknown[], intake: Intake): Promise<Round> {
    const { entries, ...result } = await inTransaction(this.#connection, async (session) => {
      const { doomed, seen } = await this.#find(selection, ids, session);
      if (doomed.length === 0) return { entries: [], gone: [], seen };
      // If any of them has changed since that read, this fails as a write conflict.
      const [filter, options] = await selection.byIds(idsOf(doomed));
      await this.#connection.on(selection.collection, (records) => records.deleteMany(filter, { ...options, session }));
      const gone = recordsOf(doomed);
      const entries = [...batches(gone, sizeOf)].map((records) => intake.pack(records));
      for (const entry of entries) await this.#queues.write(intake.policy, entry, session);
      return { entries, gone, seen };
    });
    for (const entry of entries) intake.committed(entry);
    return result;
  }

  async #byIntent(selection: Selection, ids: readonly unknown[], intake: Intake): Promise<Round> {
    const epoch = await this.#epoch();
    const { doomed, seen } = await this.#find(selection, ids);
    const gone: Ref[] = [];
    for (const batch of batches(doomed, ({ version }) => sizeOf(version))) {
      const records = recordsOf(batch).map((record) => ({ ...record, epoch }));
      let count = 0;
      const outcomes = await intake.intend(records, async () => {
        count = await this.#deleteUnchanged(selection, batch);
        return this.#outcomes(records, count);
      });
      for (const record of records.filter((_, at) => outcomes[at] !== 'kept').slice(0, count)) gone.push(record);
    }
    return { gone, seen };
  }

  async #deleteUnchanged(selection: Selection, batch: readonly Doomed[]): Promise<number> {
    const remove = async (ids: readonly unknown[], read: unknown, expected: readonly unknown[]): Promise<number> => {
      if (ids.length === 0) return 0;
      const [filter, options] = await selection.byIds(ids);
      const own = { $arrayElemAt: [{ $literal: expected }, { $indexOfArray: [{ $literal: ids }, '$_id'] }] };
      const unchanged = allOf([filter, { $expr: { $eq: [read, own] } }]);
      return (await this.#connection.on(selection.collection, (all) => all.deleteMany(unchanged, options)))
        .deletedCount;
    };
    const isSendable = ({ faithful, version }: Read): boolean => faithful && sizeOf(version) < LARGEST_LITERAL;
    const sendable = batch.filter(isSendable);
    const count = await remove(
      idsOf(sendable),
      '$$ROOT',
      sendable.map(({ document }) => document),
    );

    // The others go by the server's own digest. It is of this version if this version is still there afterwards.
    const others = batch.filter((read) => !isSendable(read));
    if (others.length === 0) return count;
    const options = { projection: { digest: DIGEST }, promoteLongs: false };
    const filter: Document = { _id: { $in: idsOf(others) } };
    const digests = await this.#connection.on(selection.collection, (all) => all.find(filter, options).toArray());
    const current = await this.read(recordsOf(others));
    const still = new Set(
      others.flatMap(({ version }, at) => (fateOf(version, current[at]) === 'unchanged' ? version.id : [])),
    );
    const sound = digests.filter(({ _id }) => still.has(this.#codec.refOf('', _id).id));
    return (
      count +
      (await remove(
        sound.map(({ _id }) => _id),
        DIGEST,
        sound.map(({ digest }) => digest),
      ))
    );
  }

  /** `deleteMany` says only how many went. If it was some, a read shows which, unless others have deleted too. */
  async #outcomes(records: readonly Taken[], count: number): Promise<Outcome[]> {
    if (count === 0 || count === records.length) return records.map(() => (count === 0 ? 'kept' : 'removed'));
    const current = await this.read(records);
    const gone = records.map((record, at) => fateOf(record, current[at]) === 'gone');
    const verdict = gone.filter(Boolean).length === count ? 'removed' : 'unsure';
    return gone.map((went) => (went ? verdict : 'kept'));
  }
}
