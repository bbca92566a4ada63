import type { Document, FindOptions } from 'mongodb';
import type { Core } from '../../../engine/core.ts';
import { isExpired } from '../../../policy/expiry.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { hide, nowIn } from './hiding.ts';
import { policiesOf, type Scope } from './scope.ts';
import { listUniqueIndexes } from './unique-indexes.ts';
import { isPlain } from './written-document.ts';

// MongoDB answers a bare lookup by an indexed value without planning a query, and any added condition costs it that.
// So a lookup goes out as it is, and the record is judged here. Only if that one has expired, and others may match, does
// a second query ask for a live one.

const KEYS_LIFE = 60_000;
/** With one of these, the record may not come back whole and plain, or the lookup may not use the key's index. */
const UNUSUAL = ['sort', 'skip', 'hint', 'min', 'max', 'collation', 'explain', 'returnKey', 'batchSize'];

const knownKeys = new WeakMap<Core, Map<string, { keys: (readonly string[])[]; asked: number }>>();

/** The unique keys as they were last seen. They are read in the background, and being wrong only costs time. */
function uniqueKeys(scope: Scope): (readonly string[])[] {
  const { core, handle } = scope;
  const collections = knownKeys.get(core) ?? new Map();
  const known = collections.get(handle.collectionName) ?? { keys: [], asked: Number.NEGATIVE_INFINITY };
  if (performance.now() - known.asked > KEYS_LIFE) {
    known.asked = performance.now();
    knownKeys.set(core, collections.set(handle.collectionName, known));
    listUniqueIndexes(scope).then(
      (indexes) => {
        const usable = indexes.filter(
          ({ partial, hint, collation }) => !partial && hint && collation.locale === 'simple',
        );
        known.keys = usable.map(({ fields }) => fields);
      },
      () => undefined,
    );
  }
  return known.keys;
}

const isValue = (test: unknown): boolean =>
  typeof test === 'object' ? test !== null && !isPlain(test) && !(test instanceof RegExp) : test !== undefined;

const isUnique = (scope: Scope, filter: Document): boolean =>
  isValue(filter._id) || uniqueKeys(scope).some((key) => key.every((name) => isValue(filter[name])));

function isLookup(scope: Scope, filter: unknown, options: Document): boolean {
  if (!isPlain(filter) || UNUSUAL.some((name) => options[name] !== undefined)) return false;
  const {
    raw,
    fieldsAsRaw = {},
    promoteValues,
    promoteLongs,
    useBigInt64,
  } = { ...scope.handle.bsonOptions, ...options };
  if (raw || useBigInt64 || promoteValues === false || promoteLongs === false) return false;
  if (Object.keys(fieldsAsRaw).length > 0) return false;
  const tests = Object.values(filter);
  return tests.some(isValue) && (tests.length === 1 || isUnique(scope, filter));
}

/** The fields that a projection lacks for judging a record, or nothing if it cannot simply be given them. */
function lackedBy(projection: unknown, policies: readonly FieldPolicy[]): string[] | undefined {
  if (projection === undefined || projection === null) return [];
  if (!isPlain(projection)) return undefined;
  const rootOf = (path: string): string => path.split('.')[0] as string;
  const needed = policies.flatMap(({ field, where }) => [field, ...where.map((test) => test.field)]).map(rootOf);
  const entries = Object.entries(projection);
  const isKept = (value: unknown): boolean => value === 1 || value === true;
  const leavesNeededWhole = ([path, value]: [string, unknown]): boolean =>
    needed.includes(rootOf(path))
      ? isKept(value) && !path.includes('.')
      : isKept(value) || value === 0 || value === false;
  if (!entries.every(leavesNeededWhole)) return undefined;
  const isInclusion = entries.some(([path, value]) => isKept(value) && (path !== '_id' || entries.length === 1));
  return isInclusion ? needed.filter((root) => root !== '_id' && !(root in projection)) : [];
}

export async function findOne(scope: Scope, filter: Document = {}, options: FindOptions = {}): Promise<unknown> {
  const { handle, core } = scope;
  const policies = policiesOf(scope);
  if (policies.length === 0) return handle.findOne(filter, options);
  const lacked = isLookup(scope, filter, options) && lackedBy(options.projection, policies);
  if (lacked) {
    // Asking for two shows whether the key is still unique, at no cost if it is.
    const lookup = { ...options, limit: isUnique(scope, filter) ? 2 : 1, singleBatch: true };
    if (lacked.length > 0)
      lookup.projection = { ...options.projection, ...Object.fromEntries(lacked.map((root) => [root, 1])) };
    const cursor = handle.find(filter, lookup);
    const first = await cursor.next();
    if (!first) return null;
    // The one batch has closed the cursor, and holds the second record if there is one.
    const records = [first, ...cursor.readBufferedDocuments()];
    const now = await core.clock.now();
    const live = records.find((record) => !policies.some((policy) => isExpired(policy, record, now)));
    for (const root of lacked) delete live?.[root];
    if (live || records.length < lookup.limit) return live ?? null;
  }
  return handle.findOne(hide(scope, filter, await nowIn(scope)) as Document, options);
}
