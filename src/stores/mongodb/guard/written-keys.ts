import type { Document } from 'mongodb';
import { type Assignment, assignedTo, assignmentsOf, COMPUTED } from './assignments.ts';
import type { CallOptions, Scope, Write } from './scope.ts';
import type { UniqueIndex } from './unique-indexes.ts';
import { fieldsOf, seedOf, valuesAt } from './written-document.ts';

// A duplicate-key error cannot be relied on for the key: a bulk write drops it, a collation garbles it, and in a
// transaction it comes too late. So keys are worked out from the write. One too many only removes an expired record.

/** A filter, on the fields of a unique index, for the records that hold a key which a write may take. */
export type WrittenKey = [index: UniqueIndex, filter: Document];

/** Numbers may come wrapped in the driver's classes. */
const toNumber = (value: unknown): number => Number(String(value ?? 0));

function valuesAfter(record: unknown, assignments: readonly Assignment[], field: string): unknown[] {
  const path = field.split('.');
  const before = valuesAt(record, path);
  const after = assignments.flatMap((assignment) => {
    const { operator, argument } = assignment;
    return assignedTo(assignment, path).flatMap((value) => {
      if (operator === '$inc') return before.flat().map((old) => toNumber(old) + toNumber(argument));
      if (operator === '$mul') return before.flat().map((old) => toNumber(old) * toNumber(argument));
      if (value !== COMPUTED || operator !== '$rename') return [value];
      return valuesAt(record, [...String(argument).split('.'), ...path.slice(assignment.path.length)]);
    });
  });
  return after.length > 0 ? after : before;
}

function keysOf(
  indexes: readonly UniqueIndex[],
  record: unknown,
  assignments: readonly Assignment[] = [],
): WrittenKey[] {
  return indexes.flatMap((index): WrittenKey[] => {
    const values = index.fields.map((field) =>
      valuesAfter(record, assignments, field)
        .flatMap((value) => (Array.isArray(value) && value.length > 0 ? value : [value]))
        .filter((value) => value !== COMPUTED),
    );
    const unindexed = index.sparse || index.name === '_id_';
    if (unindexed && values.flat().every((value) => value === undefined)) return [];
    const tests = index.fields.map((field, at) => [field, { $in: values[at]?.map((value) => value ?? null) }]);
    return [[index, Object.fromEntries(tests)]];
  });
}

/** The fields that a partial index's filter looks at. */
const testedBy = (filter: Document = {}): string[] =>
  Object.entries(filter).flatMap(([key, test]) => (key.startsWith('$') ? test.flatMap(testedBy) : [key]));

/** The records that an update will change. If it is a pipeline, they come as it will leave them. */
function targetsOf({ handle }: Scope, { filter, change, many, options }: Write, call: CallOptions) {
  const { collation, sort, hint } = options;
  const reading = {
    session: call.session,
    let: call.let,
    collation,
    hint,
    readPreference: 'primary' as const,
    raw: false,
  };
  const pipeline = Array.isArray(change) ? change : [];
  if (many) return handle.aggregate([{ $match: filter }, ...pipeline], reading);
  if (pipeline.length === 0) return handle.find(filter as Document, { ...reading, sort, limit: 1 });
  const order = fieldsOf(sort) ? [{ $sort: sort }] : [];
  return handle.aggregate([{ $match: filter }, ...order, { $limit: 1 }, ...pipeline], reading);
}

/** Every unique key that a write may take. An update's records are read only if its new keys depend on them. */
export async function* writtenKeys(
  scope: Scope,
  indexes: readonly UniqueIndex[],
  write: Write,
  call: CallOptions,
): AsyncGenerator<WrittenKey[]> {
  const { kind, filter, change, options } = write;
  const seed = seedOf(filter);
  if (kind !== 'update') {
    yield keysOf(indexes, { _id: options.upsert ? seed._id : undefined, ...fieldsOf(change) });
    return;
  }
  const assignments = assignmentsOf(change);
  if (options.upsert) yield keysOf(indexes, seed, assignments);

  const changes = assignments.filter(({ operator }) => operator !== '$setOnInsert');
  const changesTo = (field: string): Assignment[] =>
    changes.filter((assignment) => assignedTo(assignment, field.split('.')).length > 0);
  const isSet = (field: string): boolean =>
    !Array.isArray(change) && changesTo(field).some(({ operator }) => operator === '$set');
  const changed = indexes.filter(
    ({ name, fields, partial }) =>
      name !== '_id_' && [...fields, ...testedBy(partial)].some((field) => changesTo(field).length > 0),
  );
  if (changed.length === 0) return;
  if (changed.every(({ fields }) => fields.every(isSet))) {
    yield keysOf(changed, {}, changes);
    return;
  }
  for await (const record of targetsOf(scope, write, call)) {
    yield keysOf(changed, record, Array.isArray(change) ? [] : changes);
  }
}
