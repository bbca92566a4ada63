import { createHash } from 'node:crypto';
import type { Document, IndexDescriptionInfo } from 'mongodb';
import type { NativeEditor, NativeTtl, NativeTtls } from '../../doctor/inspector.ts';
import { nativeKeep, standsFor } from '../../doctor/native-meaning.ts';
import { MINUTE, SECOND } from '../../policy/duration.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { FieldPolicy } from '../../policy/policy.ts';
import { type Condition, OPERATORS, toFilters } from '../../policy/where.ts';
import type { MongodbConnection } from './mongodb-connection.ts';
import { CODES, onCode, serverCode } from './mongodb-errors.ts';
import { allOf, SIMPLE } from './mongodb-filter.ts';
import { chooseIndex, fitsPartialIndex, testsOf } from './mongodb-index.ts';
import { isOrdinary } from './mongodb-layout.ts';

const LONGEST = 2_147_483_647 * SECOND;
/** The name of the TTL that a time-series or clustered collection has as an option, and not as an index. */
const OPTION = '';

interface Catalog {
  readonly indexes: readonly IndexDescriptionInfo[];
  readonly options: Document;
}

export const indexesOf = (connection: MongodbConnection, name: string): Promise<IndexDescriptionInfo[]> =>
  connection
    .on(name, (collection) => collection.indexes())
    .catch(onCode(CODES.view, []))
    .catch(onCode(CODES.noNamespace, []));

/** With `rulesOnly`, it leaves out the options of an ordinary collection, as they can hold no TTL. */
async function readCatalog(connection: MongodbConnection, name: string, rulesOnly = false): Promise<Catalog> {
  const indexes = await indexesOf(connection, name);
  if (rulesOnly && isOrdinary(indexes)) return { indexes, options: {} };
  const [info] = await connection
    .call(() => connection.db.listCollections({ name }, { nameOnly: false }).toArray())
    .catch(onCode(CODES.unauthorized, []));
  return { indexes: indexes.filter((index) => !index.clustered), options: info?.options ?? {} };
}

const optionField = ({ options }: Catalog): string | undefined =>
  options.timeseries?.timeField ?? (options.clusteredIndex ? '_id' : undefined);

const isScalar = (value: unknown): boolean => typeof value !== 'object' || value === null || value instanceof Date;

function ruleOf(collection: string, name: string, field: string, seconds: unknown): NativeTtl {
  const quoted = JSON.stringify(collection);
  return {
    collection,
    name,
    field,
    keep: Math.min(Number(seconds) * SECOND, LONGEST),
    where: [],
    title: name === OPTION ? `the expireAfterSeconds of ${collection}` : `the TTL index ${name}`,
    removal:
      name === OPTION
        ? `db.runCommand({ collMod: ${quoted}, expireAfterSeconds: "off" })`
        : `db.getCollection(${quoted}).dropIndex(${JSON.stringify(name)})`,
  };
}

/** The rule that an index is, or would be with a lifetime. */
function indexRule(collection: string, index: IndexDescriptionInfo): NativeTtl {
  const [field = ''] = Object.keys(index.key);
  const tests = testsOf(index.partialFilterExpression ?? {}).filter(
    (test) => !(test.field === field && test.operator === '$type' && (test.value === 'date' || test.value === 9)),
  );
  // Under a collation, a test of text matches more than it says.
  const where = tests.filter(
    ({ operator, value }) =>
      OPERATORS.includes(operator) &&
      [value].flat().every((one) => isScalar(one) && !(index.collation && typeof one === 'string')),
  ) as Condition[];
  return {
    ...ruleOf(collection, index.name as string, field, index.expireAfterSeconds ?? 0),
    where,
    opaque: where.length < tests.length,
    state: index.hidden ? 'hidden' : undefined,
  };
}

const isSingle = ({ key }: IndexDescriptionInfo): boolean =>
  Object.keys(key).length === 1 && typeof Object.values(key)[0] === 'number';

function rulesOf(collection: string, catalog: Catalog): NativeTtl[] {
  const coarse = catalog.options.timeseries !== undefined;
  const rules = catalog.indexes
    .filter((index) => index.expireAfterSeconds !== undefined && isSingle(index))
    .map((index) => indexRule(collection, index));
  const [field, seconds] = [optionField(catalog), catalog.options.expireAfterSeconds];
  if (field !== undefined && seconds !== undefined) rules.push(ruleOf(collection, OPTION, field, seconds));
  return rules.map((rule) => ({ ...rule, coarse }));
}

function refusalOf(policy: FieldPolicy, catalog: Catalog): string | undefined {
  const { options } = catalog;
  if (policy.format !== 'date')
    return `MongoDB's TTL reads only dates, and ${policy.field} is stored as ${policy.format}`;
  if (nativeKeep(policy) > LONGEST) return "MongoDB's TTL cannot wait longer than 68 years";
  if (options.capped) return 'a capped collection cannot have a TTL index';
  if (policy.field === optionField(catalog)) {
    return policy.where.length > 0 ? "the collection's own TTL cannot spare the records that `where` keeps" : undefined;
  }
  if (options.timeseries) return `a time-series collection expires only by its time field, ${optionField(catalog)}`;
  if (policy.field === '_id') return 'MongoDB allows no TTL index on _id';
  const unfit = policy.where.find((condition) => !fitsPartialIndex(condition));
  return unfit && `a partial index cannot say ${unfit.field}: { ${unfit.operator}: ${JSON.stringify(unfit.value)} }`;
}

function indexNameFor(policy: FieldPolicy, { indexes }: Catalog): string {
  // A unique index is left alone: to lose its TTL again it would have to be dropped.
  const plain = indexes.find(
    (index) =>
      isSingle(index) && !index.unique && !index.hidden && standsFor(indexRule(policy.collection, index), policy),
  );
  const { wanted } = chooseIndex(policy, indexes);
  const fits = wanted && standsFor(indexRule(policy.collection, wanted as IndexDescriptionInfo), policy);
  const digest = createHash('sha256').update(JSON.stringify(policy.where)).digest('hex').slice(0, 8);
  return plain?.name ?? (fits ? wanted.name : `shelflife_ttl_${policy.field}_${digest}`);
}

function editor(connection: MongodbConnection): NativeEditor {
  const find = async ({ collection, name }: NativeTtl): Promise<IndexDescriptionInfo | undefined> =>
    (await indexesOf(connection, collection)).find((index) => index.name === name);

  async function setLifetime({ collection, name }: NativeTtl, expireAfterSeconds: number | 'off'): Promise<void> {
    const change = name === OPTION ? { expireAfterSeconds } : { index: { name, expireAfterSeconds } };
    try {
      await connection.call(() => connection.db.command({ collMod: collection, ...change }), collection);
    } catch (cause) {
      if (serverCode(cause) !== CODES.unauthorized) throw cause;
      const hint = 'Run `shelflife apply` as a user with the collMod action, which the dbAdmin role has.';
      throw new ShelflifeError('PERMISSION', `This user may not change the TTL of "${collection}".`, { hint, cause });
    }
  }
  const retime = (ttl: NativeTtl, keep: number): Promise<void> => setLifetime(ttl, keep / SECOND);

  return {
    retime,
    disarm: (ttl) => retime(ttl, LONGEST),
    builds: async (action, ttl) => ttl.name !== OPTION && (action === 'remove' || !(await find(ttl))),

    async install(ttl) {
      const { collection, name, field, where } = ttl;
      if (name === OPTION || (await find(ttl))) return retime(ttl, ttl.keep);
      const spec = {
        name,
        key: { [field]: 1 },
        expireAfterSeconds: ttl.keep / SECOND,
        collation: SIMPLE,
        // A filter that changes nothing lets it stand beside the user's index on the same field.
        ...(name.startsWith('shelflife_') && { partialFilterExpression: { [field]: { $exists: true } } }),
        ...(where.length > 0 && { partialFilterExpression: allOf(toFilters(where)) }),
      };
      await connection.on(collection, (handle) => handle.createIndexes([spec]));
    },

    async remove(ttl) {
      if (ttl.name === OPTION) return setLifetime(ttl, 'off');
      const { expireAfterSeconds, ...plain } = (await find(ttl)) ?? {};
      if (expireAfterSeconds === undefined) return;
      if ((plain as Document).unique) {
        await retime(ttl, LONGEST);
        throw new ShelflifeError(
          'UNSUPPORTED',
          `The index ${ttl.name} is unique, so its lifetime was only set to 68 years.`,
          {
            hint: `While nothing writes, run ${ttl.removal} and create the index again without expireAfterSeconds.`,
          },
        );
      }
      // MongoDB cannot take the lifetime off an index. The sweeper makes its own again if it still needs it.
      await connection.on(ttl.collection, (handle) => handle.dropIndex(ttl.name));
      if (ttl.name.startsWith('shelflife_')) return;
      await connection.on(ttl.collection, () =>
        connection.db.command({ createIndexes: ttl.collection, indexes: [plain] }),
      );
    },
  };
}

export function mongodbNative(connection: MongodbConnection): NativeTtls {
  return {
    // The monitor wakes once a minute, and shares its time among all TTL indexes.
    patience: 10 * MINUTE,
    editor: editor(connection),
    list: async (collection) => rulesOf(collection, await readCatalog(connection, collection, true)),
    refuse: async (policy) => refusalOf(policy, await readCatalog(connection, policy.collection)),
    async describe(policy) {
      const catalog = await readCatalog(connection, policy.collection);
      const name = policy.field === optionField(catalog) ? OPTION : indexNameFor(policy, catalog);
      return { ...ruleOf(policy.collection, name, policy.field, nativeKeep(policy) / SECOND), where: policy.where };
    },
  };
}
