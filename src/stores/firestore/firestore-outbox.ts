import { setTimeout as sleep } from 'node:timers/promises';
import type { DocumentSnapshot } from 'firebase-admin/firestore';
import { batches, chunks, sizeOf } from '../../engine/outbox/entry.ts';
import {
  type Cause,
  type Child,
  type ChildPage,
  ENTRY_BYTES,
  type Insertion,
  type Intake,
  type OutboxStore,
  type Ref,
  type Taken,
  type Version,
} from '../../engine/outbox/outbox-store.ts';
import { scanning } from '../../engine/scanning.ts';
import type { ShelflifeError } from '../../policy/error.ts';
import type { CascadeLink } from '../../policy/policy.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { isStale, statusOf, translate } from './firestore-errors.ts';
import { Finder, type Found } from './firestore-finder.ts';
import { documentAt, type FoundChild, findChildren, pointingAt } from './firestore-outbox-children.ts';
import { firestoreCodec, toRef, toVersion, writable } from './firestore-outbox-codec.ts';
import { batchWith, firestoreQueue } from './firestore-outbox-queue.ts';
import { groupIdOf, isGroup, pathOf } from './firestore-paths.ts';
import { STATUS } from './firestore-wire.ts';

/** With the entry itself, within the 500 writes that emulators still hold a commit to. */
const DELETES_AT_ONCE = 490;

type Read = { readonly snapshot: DocumentSnapshot };
type Doomed<T> = { readonly found: T; readonly record: Taken };

export function firestoreOutbox(connection: FirestoreConnection): OutboxStore {
  const { db, call } = connection;

  async function get(refs: readonly Ref[], options: { fieldMask?: [] } = {}): Promise<DocumentSnapshot[]> {
    const snapshots: DocumentSnapshot[] = [];
    for (const some of chunks(refs, DELETES_AT_ONCE)) {
      snapshots.push(...(await call(() => db.getAll(...some.map((ref) => documentAt(connection, ref)), options))));
    }
    return snapshots;
  }

  async function pace(collection: string, count: number): Promise<void> {
    const wait = connection.ramp(groupIdOf(collection)).reserve(count);
    if (wait > 0) await sleep(wait);
  }

  /** One commit writes the entry and deletes each document as it was read, or does nothing. */
  async function commit<T extends Read>(doomed: readonly Doomed<T>[], intake: Intake): Promise<T[]> {
    if (doomed.length === 0) return [];
    const entry = intake.pack(doomed.map(({ record }) => record));
    const batch = batchWith(connection, intake.policy, entry);
    for (const { found } of doomed) batch.delete(found.snapshot.ref, { lastUpdateTime: found.snapshot.updateTime });
    try {
      await call(() => batch.commit());
      intake.committed(entry);
      return doomed.map(({ found }) => found);
    } catch (error) {
      if ((error as ShelflifeError).code === 'TOO_BIG' && doomed.length > 1) {
        const half = doomed.length >> 1;
        return [...(await commit(doomed.slice(0, half), intake)), ...(await commit(doomed.slice(half), intake))];
      }
      if (!isStale(error)) throw error;
      const now = await get(
        doomed.map(({ record }) => record),
        { fieldMask: [] },
      );
      const unchanged = doomed.filter(({ found }, at) => {
        const { updateTime } = found.snapshot;
        return updateTime && now[at]?.updateTime?.isEqual(updateTime);
      });
      if (unchanged.length === doomed.length) throw error;
      return commit(unchanged, intake);
    }
  }

  async function move<T extends Read>(all: readonly T[], causeOf: (found: T) => Cause, intake: Intake): Promise<T[]> {
    const doomed = all.map((found) => ({ found, record: { ...toVersion(found.snapshot), cause: causeOf(found) } }));
    const moved: T[] = [];
    for (const batch of batches(doomed, ({ record }) => sizeOf(record), ENTRY_BYTES, DELETES_AT_ONCE)) {
      await pace(batch[0]?.record.collection ?? '', batch.length);
      moved.push(...(await commit(batch, intake)));
    }
    return moved;
  }

  /** A collection group's missing index then shows before any parent is deleted. */
  async function checkLinks(links: readonly CascadeLink[]): Promise<void> {
    for (const link of links) {
      await call(() => pointingAt(connection, link, ['']).select().limit(1).get());
      await checkLinks(link.cascade);
    }
  }

  async function insert(collection: string, versions: readonly Version[]): Promise<Insertion[]> {
    await pace(collection, versions.length);
    const writer = db.bulkWriter({ throttling: false });
    writer.onWriteError(() => false);
    const create = async (version: Version): Promise<Insertion | ShelflifeError> => {
      try {
        await writer.create(documentAt(connection, { ...version, collection }), writable(version));
        return 'inserted';
      } catch (error) {
        const [status, failure] = [statusOf(error), translate(error, connection.label)];
        if (status === STATUS.ALREADY_EXISTS) return 'exists';
        return status === STATUS.INVALID_ARGUMENT ? { refused: failure.message } : failure;
      }
    };
    const [results] = await Promise.all([Promise.all(versions.map(create)), writer.close()]);
    const failure = results.find((result) => result instanceof Error);
    if (failure) throw failure;
    return results as Insertion[];
  }

  return {
    insert,
    codec: firestoreCodec(connection),
    queue: (policy) => firestoreQueue(connection, policy),
    read: async (refs) => (await get(refs)).map((snapshot) => (snapshot.exists ? toVersion(snapshot) : undefined)),
    exist: async (refs) => (await get(refs, { fieldMask: [] })).map(({ exists }) => exists),
    covers: ({ collection: covered }, collection) =>
      isGroup(covered) ? groupIdOf(covered) === groupIdOf(collection) : pathOf(covered) === pathOf(collection),

    async remover(policy, intake) {
      if (typeof policy.cascade === 'object') await checkLinks(policy.cascade);
      const finder = new Finder(connection, policy, { whole: true });
      const remove = (found: readonly Found[]): Promise<Found[]> =>
        move(found, (one) => ({ deadline: finder.deadline(one) }), intake);
      return {
        pass: scanning<Found>(policy, { scan: finder.scan.bind(finder), remove }).pass,
        evict: async (ids, cutoff) =>
          (await remove((await finder.get(ids)).filter((found) => finder.deadline(found) <= cutoff))).length,
      };
    },

    finder(policy) {
      const finder = new Finder(connection, policy);
      return { scan: finder.scan.bind(finder), refOf: ({ snapshot }: Found) => toRef(snapshot.ref) };
    },

    async *children(link, from, parents, limit): AsyncGenerator<ChildPage<Child & FoundChild>> {
      for await (const page of findChildren(connection, link, from, parents, limit)) {
        yield {
          children: page.map((found) => ({ ...found, ...toRef(found.snapshot.ref) })),
          move: async (chosen, intake) => (await move(chosen, ({ parent }) => ({ parent, link }), intake)).length,
        };
      }
    },
  };
}
