import { setTimeout as sleep } from 'node:timers/promises';
import type { DocumentSnapshot } from 'firebase-admin/firestore';
import pMap from 'p-map';
import { attempt, type Finding } from '../../doctor/finding.ts';
import type { Inspector, StoredRecord } from '../../doctor/inspector.ts';
import { ShelflifeError } from '../../policy/error.ts';
import { type FieldPolicy, targetOf } from '../../policy/policy.ts';
import { rangesOf } from '../../policy/range.ts';
import { MOST_MILLIS } from '../../policy/time-format.ts';
import type { FirestoreConnection } from './firestore-connection.ts';
import { isStale } from './firestore-errors.ts';
import { comparable } from './firestore-expiry.ts';
import { FIRST_DATE, Finder } from './firestore-finder.ts';
import { checkOrphans } from './firestore-inspector-orphans.ts';
import { firestoreNative, type LiveFields, liveFields } from './firestore-native.ts';
import { editIndexFile, IndexFile } from './firestore-native-file.ts';
import { fieldPathOf, groupIdOf, idOf, isGroup, queryOf, refOf } from './firestore-paths.ts';

// Each document that is read is billed.
const SAMPLE = 30;
const OLDEST = 10;
const PAGE = 250;

const toRecord = (collection: string, snapshot: DocumentSnapshot): StoredRecord => ({
  id: idOf(collection, snapshot.ref.path),
  data: comparable(snapshot.data()) as StoredRecord['data'],
  born: snapshot.createTime?.toMillis(),
  handle: snapshot,
});

async function checkFile(connection: FirestoreConnection, readLive: LiveFields, baseDir: string): Promise<Finding[]> {
  const live = await readLive().catch(() => []);
  if (live.length === 0) return [];
  const file = await IndexFile.open(connection, baseDir);
  if (file.before === undefined) return [];
  return live
    .filter(({ group, fieldPath }) => file.override(group, fieldPath)?.ttl === undefined)
    .map(({ group, fieldPath }) => ({
      code: 'ttl-not-in-file',
      severity: 'warning',
      collection: group,
      message: `The TTL policy on ${fieldPath} is missing from ${file.json.path}, so ${
        file.override(group, fieldPath)
          ? 'a deploy to another project will lack it'
          : 'the next forced deploy removes it'
      }.`,
      fix: 'To merge it in, run: shelflife apply',
    }));
}

/** Nothing, where a native rule's field is exempt from indexing. */
async function oldest(connection: FirestoreConnection, policy: FieldPolicy): Promise<StoredRecord[]> {
  const [range] = rangesOf(policy, { cutoff: MOST_MILLIS });
  try {
    const found = range ? await new Finder(connection, policy).scan(range, undefined, OLDEST) : [];
    return found.map(({ snapshot }) => toRecord(policy.collection, snapshot));
  } catch (error) {
    if (error instanceof ShelflifeError && error.code === 'NO_INDEX') return [];
    throw error;
  }
}

export function firestoreInspector(connection: FirestoreConnection): Inspector {
  const { db, call } = connection;
  const readLive = liveFields(connection);
  return {
    native: firestoreNative(connection, readLive),
    files: (request) => editIndexFile(connection, readLive, request),
    extremes: (policy) => oldest(connection, policy),

    async collections(limit) {
      const names = (await call(() => db.listCollections())).map(({ id }) => id);
      return names.filter((name) => !name.startsWith('_shelflife')).slice(0, limit);
    },

    async sample(collection) {
      const { docs } = await call(() => queryOf(connection, collection).limit(SAMPLE).get());
      return {
        records: docs.map((doc) => toRecord(collection, doc)),
        total: docs.length < SAMPLE ? docs.length : undefined,
      };
    },

    async find({ collection }, id) {
      const parts = String(id).split('/');
      const valid = isGroup(collection)
        ? parts.length % 2 === 0 && parts.at(-2) === groupIdOf(collection)
        : parts.length === 1;
      if (!valid || parts.includes('')) {
        throw new ShelflifeError('USAGE', `"${id}" is not the id of a document in ${collection}.`, {
          hint: isGroup(collection)
            ? "In a collection group, give the document's whole path."
            : 'Give the last part of its path.',
        });
      }
      const snapshot = await call(() => refOf(connection, collection, String(id)).get());
      return snapshot.exists ? toRecord(collection, snapshot) : undefined;
    },

    async *misfits(policy, fields) {
      const finder = new Finder(connection, policy);
      const mask = [...new Set(fields.map((field) => field.split('.')[0] as string))].map((top) =>
        fieldPathOf(connection, top),
      );
      const ordered = finder.ordered.select(...mask);
      const [good] = policy.format === 'iso' ? [] : rangesOf(policy, { cutoff: MOST_MILLIS + policy.keep });
      // Values sort by type and then by size, so all others lie before or after the good ones. Null comes first.
      const stretches = good
        ? [
            ordered.startAfter(null).endBefore(good.min ?? FIRST_DATE),
            policy.format === 'date' ? ordered.startAt('') : ordered.startAfter(good.max),
          ]
        : [ordered.startAfter(null)];
      for (let query of stretches) {
        for (let more = true; more; ) {
          const { docs } = await finder.call(() => query.limit(PAGE).get());
          more = docs.length === PAGE;
          if (more) query = query.startAfter(docs.at(-1));
          yield docs.map((doc) => toRecord(policy.collection, doc));
        }
      }
    },

    async rewrite(policy, rewrites) {
      await sleep(connection.ramp(groupIdOf(policy.collection)).reserve(rewrites.length));
      const field = fieldPathOf(connection, policy.field);
      const write = ({ record, value }: (typeof rewrites)[number]): Promise<number> => {
        const { ref, updateTime } = record.handle as DocumentSnapshot;
        return call(() => ref.update(field, value, { lastUpdateTime: updateTime })).then(
          () => 1,
          (error: unknown) => (isStale(error) ? 0 : Promise.reject(error)),
        );
      };
      return (await pMap(rewrites, write, { concurrency: 20 })).reduce((sum, one) => sum + one, 0);
    },

    async checks({ collections, policies, ttls, baseDir }) {
      const ruled = new Set([...policies.map(targetOf), ...ttls.map(({ collection }) => collection)]);
      const check = (name: string) => attempt('Orphans', name, () => checkOrphans(connection, name, ruled.has(name)));
      const orphans = await pMap(collections, check, { concurrency: 4 });
      return [...(await checkFile(connection, readLive, baseDir)), ...orphans.flat()];
    },
  };
}
