import * as z from 'zod';
import { PERIODS } from './deadline.ts';
import { FORMATS } from './time-format.ts';

export const MOST_POLICIES = 1000;

const text = z.string().min(1).max(1000);
const address = z.string().min(1).max(8000);
const duration = (description: string): z.ZodString =>
  z.string().meta({ description, examples: ['90s', '15m', '1h30m', '7d'] });

const scalar = z.union([z.string(), z.number(), z.boolean(), z.null(), z.date()]);
const bound = z.union([z.string(), z.number(), z.date()]);
const scalars = z.array(scalar).max(1000).readonly();

const operators = z
  .strictObject({
    $eq: scalar,
    $ne: scalar,
    $in: scalars,
    $nin: scalars,
    $lt: bound,
    $lte: bound,
    $gt: bound,
    $gte: bound,
    $exists: z.boolean(),
  })
  .partial();

const cascadeLink = z.strictObject({
  collection: text.describe("The children's collection."),
  foreignKey: text.describe("The children's field that holds the id of their parent."),
  get cascade(): z.ZodOptional<z.ZodReadonly<z.ZodArray<typeof cascadeLink>>> {
    return z.array(cascadeLink).max(100).readonly().optional();
  },
});

const policy = z
  .strictObject({
    collection: text.describe("Collection, table or path. The policy's name by default."),
    expireAt: text.describe('The field that holds the deadline.'),
    since: text.describe('The field that holds the start. Needs `keep`.'),
    keep: duration('How long after its start a record, or after its end a partition, is kept.'),
    format: z.enum(FORMATS).describe('How the field is stored.'),
    where: z.record(text, z.union([scalar, operators])).describe('Only matching records expire.'),
    ttl: duration('The lifetime of a record that is written through shelflife without a deadline.'),
    stamp: z.boolean().describe('Whether a write through a guard that lacks the `since` field gets the time.'),
    endOf: z.enum(PERIODS).describe('Round a stamped deadline up to the end of this period.'),
    timeZone: text.describe('The zone of `endOf`, `window`, partition names and text with no zone.'),
    partitions: text.describe('A name pattern with {yyyy} {MM} {dd} {HH} {millis} or {seconds}. Needs `keep`.'),
    indexes: z
      .array(z.union([text, z.array(text).min(1).readonly()]))
      .max(60)
      .readonly()
      .describe('The indexes of a new partition: each a field, or a list of fields.'),
    native: z.boolean().describe("Also install the store's own TTL as a backstop."),
    archive: z
      .strictObject({ dir: text, keep: duration('How long archive files are kept.').optional() })
      .describe('Write expired records to gzipped files.'),
    webhook: z.strictObject({ url: address, secret: text }).describe('Post expired records to an address.'),
    cascade: z
      .union([z.literal('subcollections'), z.array(cascadeLink).max(100).readonly()])
      .describe('The children that go with an expired record.'),
    rate: text.meta({ description: 'The most that all workers together delete.', examples: ['500/s'] }),
    window: text.meta({ description: 'Delete only in these hours of `timeZone`.', examples: ['01:00-05:00'] }),
    concurrency: z.int().min(1).max(64).describe('Steps in flight.'),
    cleanOnWrite: z.boolean().describe('Each write through shelflife also removes a few expired records.'),
  })
  .partial();

const alerts = z
  .strictObject({
    webhook: address.describe('A Slack-compatible address to post to.'),
    email: z.strictObject({
      smtp: address.describe('An smtp:// or smtps:// address.'),
      from: text,
      to: z.union([text, z.array(text).min(1).readonly()]),
    }),
    lateAfter: duration('How long a record may be overdue before the policy counts as late. 5m by default.'),
  })
  .partial();

/** The one description of a config: it gives the types, the validation and the JSON Schema. */
export const configSchema = z.strictObject({
  $schema: z.string().optional(),
  store: address
    .describe('sqlite:PATH, mongodb://…, firestore://PROJECT[/DATABASE] or a Realtime Database address.')
    .optional(),
  policies: z.record(z.string().min(1).max(200), policy).describe('How long each kind of record lives, by name.'),
  alerts: alerts.describe('Where to send word of a policy that fails, is held or is late.').optional(),
});

/** A policy as it is written, in the config file or in code. */
export type PolicyConfig = z.input<typeof policy>;
export type AlertsConfig = z.input<typeof alerts>;
export type CascadeConfig = z.input<typeof cascadeLink>;
export type Config = z.input<typeof configSchema>;

export function jsonSchema(): object {
  return z.toJSONSchema(configSchema, {
    target: 'draft-7',
    unrepresentable: 'any',
    override: ({ zodSchema, jsonSchema }) => {
      if (zodSchema._zod.def.type === 'date') jsonSchema.type = 'string';
    },
  });
}
