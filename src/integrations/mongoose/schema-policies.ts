import type { Document } from 'mongodb';
import type { Model, Schema } from 'mongoose';
import { formatDuration, SECOND } from '../../policy/duration.ts';
import { ShelflifeError } from '../../policy/error.ts';
import type { PolicyConfig } from '../../policy/schema.ts';
import { OPERATORS } from '../../policy/where.ts';
import { testsOf } from '../../stores/mongodb/mongodb-index.ts';

export type AnyModel = Pick<Model<unknown>, 'modelName' | 'db' | 'collection' | 'base'> & { schema: Schema };
type Index = [key: Document, options: Document];

/** What a discriminator adds to the names and to the `where` of its policies. */
export function kindOf({ schema }: AnyModel): { suffix: string; where: Document } {
  const { key, value, isRoot = true } = (schema as Document).discriminatorMapping ?? {};
  return isRoot ? { suffix: '', where: {} } : { suffix: `.${value}`, where: { [key]: { $eq: value } } };
}

/** The TTL indexes that Mongoose builds for this model, and not for its base. It has turned `expires` into seconds. */
function ttlIndexes(model: AnyModel, base: Schema | undefined): Index[] {
  const withTtl = (schema?: Schema): Index[] =>
    ((schema?.indexes() ?? []) as Index[]).filter(([, options]) => options.expireAfterSeconds !== undefined);
  const inherited = withTtl((model.schema as Document)._baseSchema ?? base).map((index) => JSON.stringify(index));
  return withTtl(model.schema)
    .filter((index) => !inherited.includes(JSON.stringify(index)))
    .map(([key, options]) => {
      // A sparse index cannot be partial, so Mongoose does not confine it to the discriminator.
      const own = 'sparse' in options ? {} : kindOf(model).where;
      return [key, { ...options, partialFilterExpression: { ...options.partialFilterExpression, ...own } }];
    });
}

/** A time-series collection has its lifetime among the schema's options. */
function timeSeries(model: AnyModel): Index[] {
  const { schema, base } = model;
  const { timeseries, expires, expireAfterSeconds = expires } = schema.options;
  if (!timeseries || expireAfterSeconds === undefined || kindOf(model).suffix) return [];
  const alike = new base.Schema({ at: { type: Date, expires: expireAfterSeconds } });
  return alike.indexes().map(([, options]) => [{ [timeseries.timeField]: 1 }, { ...options, native: true }]);
}

function toPolicy(
  model: AnyModel,
  [key, { expireAfterSeconds, partialFilterExpression, native }]: Index,
): PolicyConfig {
  const [field = '', ...others] = Object.keys(key);
  const refuse = (why: string, hint: string): never => {
    throw new ShelflifeError('CONFIG', `The \`expires\` on ${model.modelName}.${field} ${why}.`, { hint });
  };
  if (others.length > 0) refuse('is in a compound index, where MongoDB expires nothing', 'Index the date by itself.');
  if (!(expireAfterSeconds >= 0) || expireAfterSeconds === null)
    refuse('is not a duration', "Write it like '15m' or '7d', or as seconds.");
  if (['Number', 'String', 'ObjectId'].includes(model.schema.path(field)?.instance)) {
    refuse('is not on a Date, so MongoDB expires nothing', 'Give the plugin a `policy` with a `format` instead.');
  }
  const where: Record<string, Document> = {};
  for (const { field: tested, operator, value } of testsOf(partialFilterExpression ?? {})) {
    if (tested === field && operator === '$type' && (value === 'date' || value === 9)) continue;
    if (tested.startsWith('$') || !OPERATORS.includes(operator) || operator in (where[tested] ?? {})) {
      refuse(
        'has a partial filter that a policy cannot say',
        `Use each of ${OPERATORS.join(' ')} at most once a field.`,
      );
    }
    where[tested] = { ...where[tested], [operator]: value };
  }
  const keep = formatDuration(expireAfterSeconds * SECOND);
  // A TTL index leaves a document without the date alone, so a stamp would delete what is kept today.
  const time = expireAfterSeconds === 0 ? { expireAt: field } : { since: field, keep, stamp: false };
  return { collection: model.collection.collectionName, ...time, where, native };
}

/** The policies that mean what the model's `expires` do, named `collection.field`. */
export function policiesOfExpires(model: AnyModel, base?: Schema): Record<string, PolicyConfig> {
  const policies: Record<string, PolicyConfig> = {};
  for (const index of [...ttlIndexes(model, base), ...timeSeries(model)]) {
    const name = `${model.collection.collectionName}${kindOf(model).suffix}.${Object.keys(index[0])[0]}`;
    policies[name in policies ? `${name}.${Object.keys(policies).length + 1}` : name] = toPolicy(model, index);
  }
  return policies;
}
