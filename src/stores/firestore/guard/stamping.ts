import { ShelflifeError } from '../../../policy/error.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { StampedField } from '../../../policy/stamped-field.ts';
import type { Document, Write } from '../firestore-wire.ts';
import type { Coverage } from './coverage.ts';
import { fieldAt, isWithin, joinMasks, type Path, parseFieldPath, withField } from './wire-fields.ts';

export type Update = Write & { readonly update: Document };

/** What a write lands on. That is `unknown` after another write in the same commit. */
export type Under = Document | 'nothing' | 'unknown';

/** A value like the one that a transform will leave in the field, or `undefined` if none touches it. */
function transformed({ updateTransforms }: Update, path: Path, { format }: FieldPolicy, now: number): unknown {
  const transform = updateTransforms?.find(({ fieldPath }) => isWithin(parseFieldPath(fieldPath), path));
  if (!transform) return undefined;
  if (parseFieldPath(transform.fieldPath).length > path.length) return {};
  if (transform.increment) return format === 'seconds' ? now / 1000 : now;
  return transform.setToServerValue ? new Date(now) : [];
}

function stampField(coverage: Coverage, field: StampedField, write: Update, under: Under, now: number): Update {
  const { path } = field;
  const [first] = field.policies as [FieldPolicy];
  const { fields } = write.update;
  const mask = write.updateMask && (write.updateMask.fieldPaths ?? []);
  const isWhole = under === 'nothing' || !mask;
  // Only of a whole document is it known whether `where` spares it.
  const matches = (policy: FieldPolicy): boolean =>
    isWhole ? !coverage.judge(policy, fields).excluded : policy.where.length === 0;

  const { value } = coverage.judge(first, fields);
  const valueFor = (policy: FieldPolicy): unknown => transformed(write, path, policy, now) ?? value;
  field.check(valueFor, isWhole ? matches : undefined);
  if (valueFor(first) !== undefined) return write;

  // Deleting the field is meant. Replacing the map around it drops the deadline by the way, and gets a new one.
  const covering = mask?.map(parseFieldPath).find((outer) => isWithin(path, outer));
  if (covering ? covering.length === path.length : !isWhole) return write;
  // A document that had no time was never to expire.
  if (!isWhole && under !== 'unknown' && (coverage.judge(first, under.fields).value ?? null) === null) return write;

  const due = field.stamp(matches);
  if (due === undefined) return write;
  const around = path.slice(1).map((_, at) => fieldAt(fields, path.slice(0, at + 1)));
  if (around.some((outer) => outer && !outer.mapValue)) {
    throw new ShelflifeError('USAGE', `"${first.field}" cannot be stamped: what should hold it is not a map.`, {
      hint: `Write "${path[0]}" as a map, or change the policy "${first.name}".`,
    });
  }
  const stamp = coverage.instance._serializer.encodeValue(due);
  return {
    ...write,
    update: { ...write.update, fields: withField(fields, path, stamp) },
    ...(mask && { updateMask: { fieldPaths: joinMasks(mask, [path]) } }),
  };
}

/** Checks a write's times, and gives it those that it lacks. */
export function stamp(coverage: Coverage, write: Update, under: Under, now: number): Update {
  return StampedField.allOf(coverage.ofDocument(write.update.name), now).reduce(
    (written, field) => stampField(coverage, field, written, under, now),
    write,
  );
}
