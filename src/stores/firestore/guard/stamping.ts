import { ShelflifeError } from '../../../policy/error.ts';
import type { FieldPolicy } from '../../../policy/policy.ts';
import { checkWrittenTime, stampFor } from '../../../policy/stamp.ts';
import { readTime } from '../../../policy/time-format.ts';
import type { Document, Write } from '../firestore-wire.ts';
import type { Coverage } from './coverage.ts';
import { fieldAt, isWithin, joinMasks, type Path, parseFieldPath, withField } from './wire-fields.ts';

export type Update = Write & { readonly update: Document };

/** A value like the one that a transform will leave in the field, or `undefined` if none touches it. */
function transformed({ updateTransforms }: Update, path: Path, { format }: FieldPolicy, now: number): unknown {
  const transform = updateTransforms?.find(({ fieldPath }) => isWithin(parseFieldPath(fieldPath), path));
  if (!transform) return undefined;
  if (parseFieldPath(transform.fieldPath).length > path.length) return {};
  if (transform.increment) return format === 'seconds' ? now / 1000 : now;
  return transform.setToServerValue ? new Date(now) : [];
}

/** Refuses what none of the policies can read as a time. */
function check(policies: readonly FieldPolicy[], valueFor: (policy: FieldPolicy) => unknown): void {
  const refusals = policies.flatMap((policy) => {
    try {
      checkWrittenTime(policy, valueFor(policy));
      return [];
    } catch (error) {
      return [error];
    }
  });
  if (refusals.length === policies.length) throw refusals[0];
}

/** For the policies on one field. */
function stampField(
  coverage: Coverage,
  policies: readonly FieldPolicy[],
  write: Update,
  isFresh: boolean,
  now: number,
): Update {
  const [first] = policies as [FieldPolicy];
  const path = first.field.split('.');
  const { fields } = write.update;
  const mask = write.updateMask && (write.updateMask.fieldPaths ?? []);
  const isWhole = isFresh || !mask;
  // Only of a whole document is it known whether `where` spares it.
  const matching = policies.filter((policy) =>
    isWhole ? !coverage.judge(policy, fields).excluded : policy.where.length === 0,
  );
  if (isWhole && matching.length === 0) return write;

  const { value } = coverage.judge(first, fields);
  const valueFor = (policy: FieldPolicy): unknown => transformed(write, path, policy, now) ?? value;
  check(policies, valueFor);
  if (valueFor(first) !== undefined) return write;

  // Deleting the field is meant. Replacing the map around it drops the deadline by the way, and gets a new one.
  const covering = mask?.map(parseFieldPath).find((outer) => isWithin(path, outer));
  if (covering ? covering.length === path.length : !isWhole) return write;

  // Any one policy expires a document, so the earliest stamp wins.
  const stamps = matching.flatMap((policy) => {
    const stamp = stampFor(policy, now);
    return stamp === undefined ? [] : { stamp, time: Number(readTime(stamp, policy)) };
  });
  const [earliest] = stamps.sort((one, other) => one.time - other.time);
  if (!earliest) return write;
  const around = path.slice(1).map((_, at) => fieldAt(fields, path.slice(0, at + 1)));
  if (around.some((outer) => outer && !outer.mapValue)) {
    throw new ShelflifeError('USAGE', `"${first.field}" cannot be stamped: what should hold it is not a map.`, {
      hint: `Write "${path[0]}" as a map, or change the policy "${first.name}".`,
    });
  }
  const stamp = coverage.instance._serializer.encodeValue(earliest.stamp);
  return {
    ...write,
    update: { ...write.update, fields: withField(fields, path, stamp) },
    ...(mask && { updateMask: { fieldPaths: joinMasks(mask, [path]) } }),
  };
}

/** Checks a write's times, and gives it those that it lacks. `isFresh`: there is no document for it to merge into. */
export function stamp(coverage: Coverage, write: Update, isFresh: boolean, now: number): Update {
  const policies = coverage.ofDocument(write.update.name);
  const onField = (field: string): FieldPolicy[] => policies.filter((policy) => policy.field === field);
  return [...new Set(policies.map(({ field }) => field))].reduce(
    (written, field) => stampField(coverage, onField(field), written, isFresh, now),
    write,
  );
}
