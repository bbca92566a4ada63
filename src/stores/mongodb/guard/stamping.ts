import type { Document } from 'mongodb';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { StampedField } from '../../../policy/stamped-field.ts';
import { matchesWhere } from '../../../policy/where.ts';
import { type Assignment, assignedTo, assignmentsOf, COMPUTED, upserted } from './assignments.ts';
import type { Write } from './scope.ts';
import { fieldsOf, hasOperators, seedOf, valuesAt, withValue } from './written-document.ts';

/** Checks and stamps the writes of one moment. The caller's own objects are never changed. */
export class Stamper {
  readonly #fields: readonly StampedField[];

  constructor(policies: readonly FieldPolicy[], now: number) {
    this.#fields = StampedField.allOf(policies, now);
  }

  /** The write's document or update, as it goes to the driver. */
  change({ kind, filter, change, options }: Write): unknown {
    // What the driver would refuse goes to it as it is.
    if (kind === 'update') {
      if (!Array.isArray(change) && !hasOperators(change)) return change;
      return this.#fields.reduce((update, field) => stampUpdate(field, update, filter, options.upsert), change);
    }
    if (!fieldsOf(change)) return change;
    return this.stamps(change).reduce((record, [{ path }, stamp]) => withValue(record, path, stamp), change);
  }

  /** By field, the upserts that set all around it. `$setOnInsert` cannot stamp those, so a match gets the stamp too. */
  restamping(upserts: readonly Write[]): [field: string, writes: Write[]][] {
    return this.#fields.map((field) => {
      const encloses = (one: Assignment): boolean =>
        one.operator !== '$setOnInsert' && one.path.length < field.path.length && touches(one, field);
      const restamps = ({ kind, filter, change }: Write): boolean =>
        kind === 'update' &&
        assignmentsOf(change).some(encloses) &&
        stampUpdate(field, change, filter, true) !== change;
      return [field.name, upserts.filter(restamps)];
    });
  }

  /** The fields that a whole document lacks, and what it gets in each. */
  stamps(record: unknown): [field: StampedField, stamp: unknown][] {
    const stamps: [StampedField, unknown][] = [];
    for (const field of this.#fields) {
      const stamp = stampDue(field, record);
      if (stamp !== undefined) stamps.push([field, stamp]);
    }
    return stamps;
  }
}

const touches = (assignment: Assignment, field: StampedField): boolean => assignedTo(assignment, field.path).length > 0;

function check(field: StampedField, values: readonly unknown[], matches?: (policy: FieldPolicy) => boolean): void {
  for (const value of values) {
    if (value === undefined || value === COMPUTED) continue;
    const known = Array.isArray(value) ? value.filter((element) => element !== COMPUTED) : value;
    field.check(() => known, matches);
  }
}

/** Checks what a whole record holds in the field, and gives its stamp if it holds nothing. */
function stampDue(field: StampedField, record: unknown): unknown {
  const values = valuesAt(record, field.path);
  const matches = (policy: FieldPolicy): boolean => matchesWhere(policy.where, fieldsOf(record));
  check(field, values, matches);
  return values.every((value) => value === undefined) ? field.stamp(matches) : undefined;
}

function stampUpdate(field: StampedField, update: unknown, filter: unknown, upsert: unknown): unknown {
  const assignments = assignmentsOf(update);
  const touching = assignments.filter((assignment) => touches(assignment, field));
  // In a pipeline, a later stage may convert what an earlier one has set.
  for (const assignment of Array.isArray(update) ? touching.slice(-1) : touching) {
    // An increment is a span, not a time: only its type can be wrong.
    const counts = assignment.operator === '$inc' || assignment.operator === '$mul';
    if (counts && field.policies.some(({ format }) => format === 'millis' || format === 'seconds')) continue;
    check(field, counts ? [1] : assignedTo(assignment, field.path));
  }
  if (!upsert) return update;

  const tested = [field.name, ...field.policies.flatMap(({ where }) => where.map((test) => test.field))];
  const roots = new Set(tested.map((name) => name.split('.')[0]));
  const relevant = assignments.filter(({ path }) => path.length === 0 || roots.has(path[0]));
  const stamp = stampDue(field, upserted(filter, relevant));
  if (stamp === undefined) return update;
  return Array.isArray(update)
    ? stampPipeline(field, update, touching, seedOf(filter), stamp)
    : stampOperators(field, fieldsOf(update) as Document, touching[0], stamp);
}

function stampOperators(
  { name, path }: StampedField,
  update: Document,
  touching: Assignment | undefined,
  stamp: unknown,
) {
  if (!touching) return withValue(update, ['$setOnInsert', name], stamp);
  const { operator, path: target, value } = touching;
  if (operator === '$set' && value === undefined && target.length === path.length) {
    // No time is given, so a document that is there keeps its own.
    const { [name]: _, ...$set } = fieldsOf(update.$set) as Document;
    return withValue({ ...update, $set }, ['$setOnInsert', name], stamp);
  }
  // Any other operator leaves the field out on purpose, and MongoDB refuses two operators on one path.
  if (operator !== '$set' && operator !== '$setOnInsert') return update;
  return withValue(update, [operator, target.join('.')], withValue(value, path.slice(target.length), stamp));
}

/** An expression that is true if what lies at `path` holds the fields of `seed`, and no others. */
function holdsOnly(path: string, seed: unknown): Document {
  const fields = fieldsOf(seed);
  if (!fields) return { $eq: [path, { $literal: seed }] };
  const given = Object.entries(fields).filter(([, value]) => value !== undefined);
  const tests = [
    { $lte: [{ $size: { $objectToArray: path } }, Object.keys(fields).length] },
    ...given.map(([key, value]) => holdsOnly(`${path}.${key}`, value)),
  ];
  return { $cond: [{ $eq: [{ $type: path }, 'object'] }, { $and: tests }, false] };
}

function stampPipeline(field: StampedField, stages: unknown[], touching: Assignment[], seed: Document, stamp: unknown) {
  if (touching.some(({ path }) => path.length >= field.path.length)) return stages;
  // A pipeline that sets all around the field is stamped like a replacement.
  if (touching.length > 0) {
    const missing = { $eq: [{ $type: `$${field.name}` }, 'missing'] };
    return [...stages, { $set: { [field.name]: { $cond: [missing, stamp, `$${field.name}`] } } }];
  }
  // A pipeline has no $setOnInsert. The document is new if it holds nothing but what the filter gave it.
  const [root = '', ...inner] = field.path;
  const stamped = { $mergeObjects: ['$$ROOT', { $literal: { [root]: withValue(seed[root], inner, stamp) } }] };
  return [{ $replaceWith: { $cond: [holdsOnly('$$ROOT', seed), stamped, '$$ROOT'] } }, ...stages];
}
