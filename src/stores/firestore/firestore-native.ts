import type { NativeTtl, NativeTtls } from '../../doctor/inspector.ts';
import { shellWord } from '../../engine/wording.ts';
import { HOUR } from '../../policy/duration.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { type FirestoreConnection, PATIENCE } from './firestore-connection.ts';
import { statusOf, translate } from './firestore-errors.ts';
import { quoteFieldPath } from './firestore-indexes.ts';
import { groupIdOf, isGroup, pathOf } from './firestore-paths.ts';
import { STATUS } from './firestore-wire.ts';

/** A field that has a TTL policy, as the admin API gives it. */
export interface LiveField {
  readonly group: string;
  readonly fieldPath: string;
  readonly state: unknown;
  /** Its single-field indexes, in the form of firestore.indexes.json. */
  readonly indexes: readonly object[];
}

/** What is not published of the SDK's own client: where it connects, and as whom. */
interface Inner {
  readonly _opts?: object;
  readonly auth?: unknown;
}

/** Lends the client under the SDK, for requests that the SDK cannot make or cannot bound. */
export function withClient<Client, T>(
  { instance }: FirestoreConnection,
  work: (client: Client) => Promise<T>,
): Promise<T> {
  const pool = instance._clientPool as { run(tag: string, requiresGrpc: boolean, job: typeof work): Promise<T> };
  return pool.run('shelflife', false, work);
}

const STATES: Record<string, NativeTtl['state']> = { CREATING: 'starting', NEEDS_REPAIR: 'broken' };

async function readFields(connection: FirestoreConnection): Promise<LiveField[]> {
  const { instance, sdk, label } = connection;
  const unasked = (why: string, hint: string, cause?: unknown): ShelflifeError =>
    new ShelflifeError('UNSUPPORTED', `${label} ${why}.`, { hint, cause });
  // Copying the data client's options means that the request goes nowhere else than the data's do.
  const { _opts, auth } = await withClient(connection, async ({ _opts, auth }: Inner) => ({ _opts, auth }));
  if (!_opts) throw unasked('has no admin API', 'Run it against Firestore itself.');
  const admin = new sdk.v1.FirestoreAdminClient({ ..._opts, auth } as never);
  try {
    const project = instance.toJSON().projectId ?? (await admin.getProjectId());
    const parent = `projects/${project}/databases/${instance.databaseId}/collectionGroups/-`;
    const options = { ...instance.createCallOptions('listFields'), timeout: PATIENCE, retry: null };
    await admin.initialize();
    const [fields] = await admin.listFields({ parent, filter: 'ttlConfig:*' }, options);
    return fields.map(({ name, ttlConfig, indexConfig }) => {
      const [, , , , , group = '', , ...path] = (name ?? '').split('/');
      const indexes = (indexConfig?.indexes ?? []).map(({ queryScope, fields }) => ({
        ...(fields?.[0]?.order ? { order: fields[0].order } : { arrayConfig: 'CONTAINS' }),
        queryScope,
      }));
      return { group, fieldPath: path.join('/'), state: ttlConfig?.state, indexes };
    });
  } catch (cause) {
    if (statusOf(cause) === STATUS.PERMISSION_DENIED) {
      throw unasked('does not let this account list TTL policies', 'Grant it datastore.indexes.list.', cause);
    }
    // The admin API is a service of its own, which an emulator lacks. Its absence must not pass for the database's.
    throw unasked(`did not list its TTL policies (${translate(cause, label).message})`, 'An emulator has none.', cause);
  } finally {
    await admin.close().catch(() => undefined);
  }
}

export type LiveFields = () => Promise<LiveField[]>;

const inFlight = new WeakMap<FirestoreConnection, Promise<LiveField[]>>();

/** Asks once, when first called. Policies that start together share the request. */
export function liveFields(connection: FirestoreConnection): LiveFields {
  let fields: Promise<LiveField[]> | undefined;
  return () => {
    fields ??= inFlight.get(connection);
    if (!fields) {
      fields = readFields(connection).finally(() => inFlight.delete(connection));
      inFlight.set(connection, fields);
    }
    return fields;
  };
}

export const fieldPathFor = (field: string): string => quoteFieldPath(field.split('.'));

function ruleOf(collection: string, fieldPath: string, state?: unknown): NativeTtl {
  const group = groupIdOf(collection);
  const field = fieldPath.replace(/\\(.)|`/g, '$1');
  return {
    collection,
    name: `${group}/${fieldPath}`,
    title: `the TTL policy on ${field} of ${group}`,
    field,
    keep: 0,
    where: [],
    state: STATES[String(state)],
    removal: `gcloud firestore fields ttls update ${shellWord(fieldPath)} --collection-group=${shellWord(group)} --disable-ttl`,
  };
}

/** Another collection with the same id. A group is in the order of its paths, so two reads find one if there is any. */
async function namesake({ db, sdk, call }: FirestoreConnection, collection: string): Promise<string | undefined> {
  const path = pathOf(collection);
  const group = db.collectionGroup(groupIdOf(path)).orderBy(sdk.FieldPath.documentId()).select().limit(1);
  const pages = await call(() => Promise.all([group.get(), group.startAt(db.doc(`${path}\u0001/\u0001`)).get()]));
  return pages.flatMap(({ docs }) => docs.map(({ ref }) => ref.parent.path)).find((found) => found !== path);
}

export function firestoreNative(connection: FirestoreConnection, readLive: LiveFields): NativeTtls {
  const list = async (collection: string): Promise<NativeTtl[]> =>
    (await readLive())
      .filter(({ group }) => group === groupIdOf(collection))
      .map(({ fieldPath, state }) => ruleOf(collection, fieldPath, state));

  return {
    // Google says "typically within 24 hours".
    patience: 72 * HOUR,
    list,
    all: async () => (await readLive()).map(({ group, fieldPath, state }) => ruleOf(`**/${group}`, fieldPath, state)),
    describe: async ({ collection, field }) => ruleOf(collection, fieldPathFor(field)),

    async refuse({ collection, field, format, keep, where }: FieldPolicy) {
      if (format !== 'date') return `Firestore's TTL reads only Timestamps, and ${field} is stored as ${format}`;
      if (keep > 0) return `Firestore's TTL would delete at ${field} itself, so it needs \`expireAt\` and not \`keep\``;
      if (where.length > 0) return "Firestore's TTL cannot spare the records that `where` keeps";
      const taken = (await list(collection).catch(() => [])).find((ttl) => ttl.field !== field);
      if (taken) return `a collection group can have one TTL field, and there is ${taken.title}`;
      const other = isGroup(collection) ? undefined : await namesake(connection, collection);
      return other && `Firestore's TTL covers every collection of that name, and so ${other} too`;
    },
  };
}
