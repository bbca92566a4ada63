import type { IndexDescriptionInfo } from 'mongodb';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { nearest } from '../../policy/suggest.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { CODES, onCode } from './mongodb-errors.ts';
import { chooseIndex, type IndexSpec, type UsableIndex } from './mongodb-index.ts';

/** What a policy finds on the server. */
export interface Layout {
  readonly index: UsableIndex | undefined;
  /** The index to create. */
  readonly wanted: IndexSpec | undefined;
  /** The collection has a default collation, and so has its index on `_id`. */
  readonly collated: boolean;
  readonly timeSeries: boolean;
}

/** Names and types (`collection`, `view`, `timeseries`). Asked in this way, it needs no permission of its own. */
export function listCollections(
  connection: MongodbConnection,
  name?: string | RegExp,
): Promise<{ name: string; type?: string }[]> {
  const options = { nameOnly: true, authorizedCollections: true } as const;
  return connection.call(() => connection.db.listCollections(name ? { name } : {}, options).toArray());
}

/** Throws if the database holds nothing of the user's, as happens when its name is mistyped. */
export async function userCollections(connection: MongodbConnection): Promise<string[]> {
  const names = (await listCollections(connection)).map(({ name }) => name);
  const own = names.filter((name) => !name.startsWith('_shelflife'));
  if (own.length > 0) return own;
  throw new ShelflifeError('NO_DATABASE', `The database ${connection.label} does not exist, or is empty.`, {
    hint: 'Check its name in the address. If it is new, create a collection in it.',
  });
}

async function noCollection(connection: MongodbConnection, name: string): Promise<never> {
  const likely = nearest(name, await userCollections(connection));
  throw new ShelflifeError('NO_COLLECTION', `There is no collection "${name}" in ${connection.label}.`, {
    hint: likely ? `Did you mean "${likely}"?` : "Check the policy's `collection`, or create the collection.",
  });
}

/** Whether these are the indexes of a collection that is no view, no time series and not clustered. */
export const isOrdinary = (indexes: readonly IndexDescriptionInfo[]): boolean =>
  indexes.some(({ name, clustered }) => name === '_id_' && !clustered);

/** Read-only. Throws if the policy cannot work on its collection. */
export async function readLayout(connection: MongodbConnection, policy: FieldPolicy): Promise<Layout> {
  const name = policy.collection;
  const indexes = await connection
    .on(name, (collection) => collection.indexes())
    .catch(onCode(CODES.view, []))
    .catch(onCode(CODES.noNamespace, undefined));
  const refuse = (message: string, hint: string): never => {
    throw new ShelflifeError('UNSUPPORTED', `"${name}" ${message}.`, { hint });
  };
  if (!indexes) return noCollection(connection, name);
  const [info] = isOrdinary(indexes) ? [] : await listCollections(connection, name);
  if (info?.type === 'view') refuse('is a view, from which nothing can be deleted', 'Name the collection behind it.');
  if (info?.type === 'timeseries') {
    if (!policy.native) {
      refuse(
        'is a time-series collection, which MongoDB itself expires far faster, by whole buckets',
        'Give the policy its time field as `since`, add `native: true`, and run: shelflife apply',
      );
    }
    return { index: undefined, wanted: undefined, collated: false, timeSeries: true };
  }
  const { index, wanted } = chooseIndex(policy, indexes);
  if (!index && !wanted) refuse('has a collation, under which its ids are not in time order', 'Use another field.');
  return { index, wanted, collated: indexes.some((one) => one.name === '_id_' && one.collation), timeSeries: false };
}

export async function createIndex(connection: MongodbConnection, name: string, spec: IndexSpec): Promise<void> {
  await connection.on(name, (collection) => collection.createIndexes([spec as never]));
}
